"""`kavach eval`."""

import json
import os
from argparse import Namespace
from collections.abc import Hashable
from statistics import median
from typing import Any

from kavach.agents.wording import clipped
from kavach.ai.spending import Spending
from kavach.check.tree import Eval
from kavach.cli.drawing import escaped
from kavach.cli.terminal import Terminal
from kavach.interp.errors import NotDone
from kavach.project.discovery import distinct, programs
from kavach.project.launch import Launch
from kavach.project.loader import Loader
from kavach.project.problems import BadInput, Problem
from kavach.project.project import find_project
from kavach.testing.evaluation import Score, score_eval
from kavach.testing.suite import files_to_test

_HEADINGS = ("model", "passed", "re-asks", "tokens", "cost", "median", "p95")
_LONGEST_LINE = 300
_MOST_FAILURES = 20  # for each model; JSON has them all


def run(options: Namespace, terminal: Terminal) -> int:
    found = _evals(options, terminal)
    if found is None:
        return 1
    if not found:
        hint = 'write `eval "name" for case in cases { … }`'
        raise NotDone(f"no evals found{f' whose name holds `{options.filter}`' if options.filter else ''}", hint)
    aside = Terminal(terminal.err, terminal.err)  # what the cases print is no result
    scores: list[Score] = []
    code = 0
    for launch, evaluation in found:
        row: list[Score] = []
        for model in dict.fromkeys(options.model or [None]):
            try:
                row.append(score_eval(launch, evaluation, model, options.repeat, options.jobs, aside))
            except BadInput as bad:
                terminal.findings([bad.problem])
                code = 1
        if row and options.format == "text":
            terminal.write("\n" * bool(scores) + "".join([f"{escaped(line)}\n" for line in _report(row)]))
            terminal.flush()
        scores += row
    if options.format == "json":
        terminal.write(json.dumps([_as_json(score) for score in scores], indent=2) + "\n")
    for score in scores:
        if not score.reaches(options.min):
            passed = f"{_model(score)} passed {score.passed} of {len(score.runs)}"
            terminal.error(f'{passed} in "{score.evaluation.name}", which is below `--min {options.min}`')
            code = 1
    return code


def _evals(options: Namespace, terminal: Terminal) -> list[tuple[Launch, Eval]] | None:
    """None if any file has a mistake, so that nothing is paid for before all can run."""
    loader = Loader()
    paths = [file for path in options.paths or [options.project] for file in files_to_test(path, with_markdown=False)]
    found: dict[tuple[str, int], tuple[Launch, Eval]] = {}  # two programs may share a module
    shown: set[Hashable] = set()
    is_sound = True
    for each in programs(loader, paths):
        if isinstance(each, Problem):
            terminal.findings([each])
            is_sound = False
            continue
        entry, checked = each
        project = find_project(entry.path or os.curdir)
        terminal.findings(distinct(checked.diagnostics, shown))
        if checked.program is None:
            is_sound = False
            continue
        launch = Launch(checked.program, checked.looked_for, project, loader.cache.folder)
        for evaluation in checked.program.evals:
            if options.filter.casefold() in evaluation.name.casefold():
                place = os.path.realpath(evaluation.span.source.path), evaluation.span.start
                found.setdefault(place, (launch, evaluation))
    return list(found.values()) if is_sound else None


def _report(scores: list[Score]) -> list[str]:
    evaluation = scores[0].evaluation
    rows = [_HEADINGS, *map(_cells, scores)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"{evaluation.name} ({evaluation.span.place})"]
    for name, *figures in rows:
        lines.append("  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]))
    for score in scores:
        if judged := score.judging.tokens:
            lines.append(f"judging {_model(score)} took {judged:,} more tokens, cost {_cost(score.judging)}")
    for score in scores:
        failures = score.failures
        for failure in failures[:_MOST_FAILURES]:
            round = f", round {failure.round}" if score.runs[-1].round > 1 else ""
            lines += [
                "",
                f"failed: {_model(score)}, case {failure.number}{round}: {clipped(failure.case, _LONGEST_LINE)}",
            ]
            lines += [f"  {clipped(reason, _LONGEST_LINE)}" for reason in failure.reasons]
        if len(failures) > _MOST_FAILURES:
            lines += ["", f"... and {len(failures) - _MOST_FAILURES:,} more; `--format json` lists them all"]
    return lines


def _cells(score: Score) -> tuple[str, ...]:
    total = len(score.runs)
    return (
        _model(score),
        f"{score.passed}/{total} ({score.passed * 100 // total}%)",
        f"{score.reasks:,}",
        f"{score.spending.tokens:,}",
        _cost(score.spending),
        f"{_median(score):.2f} s",
        f"{score.percentile(95):.2f} s",
    )


def _as_json(score: Score) -> dict[str, Any]:
    return {
        "eval": score.evaluation.name,
        "place": score.evaluation.span.place,
        "model": _model(score),
        "runs": len(score.runs),
        "passed": score.passed,
        "share": score.passed / len(score.runs),
        "reasks": score.reasks,
        **_spent(score.spending),
        "judge": _spent(score.judging),
        "median_seconds": round(_median(score), 3),
        "p95_seconds": round(score.percentile(95), 3),
        "failures": [
            {"number": run.number, "round": run.round, "case": run.case, "reason": "\n".join(run.reasons)}
            for run in score.failures
        ],
    }


def _spent(spending: Spending) -> dict[str, Any]:
    usage, cost = spending.usage, spending.cost()
    return {"input_tokens": usage.input, "output_tokens": usage.output, "cost": None if cost is None else float(cost)}


def _model(score: Score) -> str:
    return score.model or " + ".join(score.asked) or "(no model)"


def _median(score: Score) -> float:
    return median([run.seconds for run in score.runs])


def _cost(spending: Spending) -> str:
    cost = spending.cost()
    return "unknown" if cost is None else f"${cost:.6f}"
