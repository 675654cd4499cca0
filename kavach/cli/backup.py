"""`kavach store backup`, `restore` and `reconciled`."""

from argparse import Namespace

from kavach.agents.wording import one_line, when
from kavach.cli.stored import operator_of
from kavach.cli.terminal import Terminal
from kavach.host.operator.backups.actions import back_up, reconcile, restore
from kavach.host.operator.backups.copies import Put
from kavach.host.operator.places import Places

_MOST_NAMED = 5


def run(options: Namespace, terminal: Terminal) -> None:
    (name,), who = options.names, operator_of(options)
    places, warnings = Places(options.project or options.file), []
    if options.action == "reconciled":
        still_open = reconcile(places, name, who)
        lines = [f"reconciled {name}: it now asks only about calls that the audit log has since the backup"]
        if still_open:
            ids = ", ".join(still_open[:_MOST_NAMED]) + ", …" * (len(still_open) > _MOST_NAMED)
            lines += [f"  open    questions of the restore that still need an answer: {len(still_open):,} ({ids})"]
    elif options.action == "backup":
        made = back_up(places, name, who)
        warnings = made.warnings
        lines = [f"backed up {', '.join(made.agents)} to {name}: {made.size:,} bytes, as of {when(made.made)}"]
    else:
        restored, program = restore(places, name, who), f" {options.file}" * bool(options.file and not options.project)
        warnings = [f"{agent} is not in the backup, and was left as it is" for agent in restored.untouched]
        warnings += [each for agent, put in restored.agents.items() for each in _warnings(agent, put)]
        lines = [line for agent, put in restored.agents.items() for line in _report(agent, put, restored.made, program)]
        lines += ["Restart each `kavach serve` of this cluster before you resume."] * restored.is_of_cluster
    terminal.write("".join([f"{one_line(line)}\n" for line in lines]))
    for warning in warnings:
        terminal.say(one_line(warning), "warning")


def _report(agent: str, put: Put, made: int, program: str) -> list[str]:
    merged = put.merged
    facts = [("forgot", "what was added to conversations and notes since then")]
    if merged.is_blind:
        facts = [("forgot", "the events, answers, calls, limit charges, conversations and notes since then")]
    else:
        facts += [("kept", "the events, keys, answers and limit totals of the replaced store")]
        facts += [("", "and its histories")] * merged.has_histories + [("", "and its states")] * merged.has_states
    if merged.outdated:
        facts += [("events", f"{merged.outdated:,} may have gone on since then")]
    if put.asks:
        facts += [("asks", "`operator` before each call with an effect that may have been made since then")]
    if merged.logged and merged.is_blind:
        facts += [("log", f"different calls since then, which the questions point out: {merged.logged:,}")]
    if merged.erased:
        facts += [("erased", f"events that stay erased: {len(merged.erased):,}")]
    if put.replaced:
        facts += [("old", f"the replaced store is in {put.replaced}")]
    if put.log_copy:
        facts += [("old", f"another audit log was in place, so the backup's is {put.log_copy}")]
    facts += [("next", f"`kavach resume {agent}{program}` lets it go on")]
    if put.asks:
        facts += [("", f"`kavach store reconciled {agent}{program}` ends the questions, once no repeat can come")]
    return [f"restored {agent} as of {when(made)}, and paused it", *[f"  {label:8}{text}" for label, text in facts]]


def _warnings(agent: str, put: Put) -> list[str]:
    merged, found = put.merged, []
    again = "Run `kavach erase` again for each value that was erased since"
    if merged.has_erasures:
        found.append(f"{agent} has had erasures since the backup, and mentions of their values may be back. {again}")
    elif merged.is_blind:
        found.append(f"any erasure in {agent} since the backup is undone. {again}")
    if merged.is_blind and merged.has_histories:
        found.append(f"the histories of {agent} may lack calls since the backup, and `tried` forbids nothing by those")
    if merged.is_blind and merged.has_states:
        found.append(f"the states of {agent} lack the changes since the backup: check them with `kavach state`")
    if merged.left_behind:
        found.append(f"unfinished events of {agent} that are now only in {put.replaced}: {merged.left_behind:,}")
    return found
