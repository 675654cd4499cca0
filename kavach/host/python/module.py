"""`kavach.load`: a program as a Python object."""

from __future__ import annotations

import asyncio
import os
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from kavach.check.symbols import Function
from kavach.host.python.calls import Loaded, as_python
from kavach.host.python.errors import CheckError, Finding
from kavach.host.python.models import Models
from kavach.host.python.operator import AsyncOperator, Operator
from kavach.host.python.runtime import GRACE, Runtime
from kavach.host.python.surface import Surface
from kavach.interp.machine import current_machine
from kavach.interp.values import Value
from kavach.project.entry import entry_for, stem
from kavach.project.launch import Launch
from kavach.project.loader import Loader
from kavach.project.problems import BadInput
from kavach.project.project import find_project, is_project


def load(path: str | os.PathLike[str]) -> Module:
    """Checks a `.kav` file, or a project's `src/main.kav`, and gives what it declares `pub`. `main` does not run."""
    file = os.path.join(os.getcwd(), path)  # so that the host may change its folder later
    if is_whole_project := os.path.isdir(file) and is_project(file):
        file = os.path.join(file, "src", "main.kav")
    loader = Loader()
    try:
        project = find_project(file)
        checked = loader.load(entry_for(file, with_tests=False))
    except BadInput as bad:
        raise CheckError([Finding.of(bad.problem)]) from None
    findings = [Finding.of(item) for item in checked.diagnostics]
    if checked.program is None:
        raise CheckError(findings)
    for finding in findings:
        warnings.warn(str(finding), stacklevel=2)
    surface = Surface(checked.program)
    launch = Launch(checked.program, checked.looked_for, project, loader.cache.folder)
    runtime = Runtime(launch, file)
    try:
        models = runtime.call(lambda: Models(surface, os.path.basename(stem(file))))
    except BaseException:
        runtime.close(0)
        raise
    return Module(Loaded(runtime, surface, models), file, Operator(runtime, launch, is_whole_project))


def _run(function: Function, args: list[Value]) -> Value:
    return current_machine().function(function)(*args)


class _Names:
    def __init__(self, loaded: Loaded, path: str, is_async: bool) -> None:
        runtime, surface, models = loaded
        self.__path, self.__hidden = path, surface.hidden
        names = vars(self)
        names |= {name: models.classes[definition] for definition, name in surface.types.items()}
        if surface.agents:
            from kavach.host.python.agent import AgentType

            names |= {name: AgentType(loaded, agent) for name, agent in surface.agents.items()}
        for name, function in surface.functions.items():
            names[name] = as_python(runtime, models, function, partial(_run, function), is_async)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_Names__"):  # of an object that `copy` has made and not yet filled
            raise AttributeError(name)
        why = self.__hidden.get(name)
        file = os.path.basename(self.__path)
        raise AttributeError(f"Python cannot reach `{name}`: {why}" if why else f"`{file}` declares no `{name}`")

    def __repr__(self) -> str:
        return f"<kavach module {self.__path!r}>"


class Module(_Names):
    """A loaded program. Any thread may call it, and `aio` has the same names with `async` functions."""

    def __init__(self, loaded: Loaded, path: str, operator: Operator) -> None:
        super().__init__(loaded, path, is_async=False)
        self.__runtime = loaded.runtime
        self.aio = AsyncModule(loaded, path, self.close)
        vars(self)[loaded.surface.operator] = operator
        vars(self.aio)[loaded.surface.operator] = AsyncOperator(operator)

    def close(self, timeout: float = GRACE) -> None:
        """Gives the calls in flight `timeout` seconds, suspends the events that are left, and closes the stores."""
        self.__runtime.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aio.close()


class AsyncModule(_Names):
    """A loaded program with `async` functions, which is `Module.aio`."""

    def __init__(self, loaded: Loaded, path: str, close: Callable[[float], None]) -> None:
        super().__init__(loaded, path, is_async=True)
        self.__close = close

    async def close(self, timeout: float = GRACE) -> None:
        await asyncio.to_thread(self.__close, timeout)
