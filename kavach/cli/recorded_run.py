"""`kavach run --record` and `--replay`."""

from argparse import Namespace
from collections.abc import Callable

from kavach.cli.terminal import Terminal
from kavach.interp.effects import Direct, Handler
from kavach.interp.errors import Exit
from kavach.testing.recording import Recorder, Replayer, check_destination
from kavach.testing.recording_file import save


def recording(options: Namespace, terminal: Terminal, run: Callable[[Handler], int]) -> int:
    check_destination(options.record)
    recorder, code = Recorder(Direct(), options.record), 1
    try:
        code = run(recorder)
    except Exit as exit:
        code = exit.code
        raise
    finally:
        flaw = "the run failed" if code else recorder.flaw()
        if flaw is None:
            save(recorder.path, recorder.exchanges)
        else:
            terminal.say(f"`{recorder.path}` was not written: {flaw}", "note")
            _save_aside(recorder, terminal)
    return code or int(flaw is not None)


def _save_aside(recorder: Recorder, terminal: Terminal) -> None:
    """A run that went wrong is the one that someone will want to replay."""
    if recorder.is_whole and any(exchange.outcome for exchange in recorder.exchanges):
        check_destination(aside := f"{recorder.path}.failed")
        save(aside, recorder.exchanges)
        terminal.say(f"this run's exchanges are in `{aside}`", "note")


def replaying(options: Namespace, terminal: Terminal, run: Callable[[Handler], int]) -> int:
    replayer = Replayer(Direct(), options.replay, f"record it with `kavach run --record {options.replay}`")
    try:
        code = run(replayer)
    except Exit as exit:
        if exit.code or replayer.stopped is None:
            raise
        code = 0
    if replayer.stopped is not None:
        terminal.say(replayer.stopped.details(callers=False), "error")
        return 1
    if code == 0 and (unused := replayer.unused()):
        terminal.say(unused, "warning")
    return code
