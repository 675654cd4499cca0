"""What becomes of a send of `main` that equals one of the last run, if that run did not finish.

`main` has no journal, and starts from its first line each time. So the event of a send with no key is kept, if it had
an effect, until a run finishes.
"""

from kavach.agents.config import AgentConfig
from kavach.agents.context import AgentContext
from kavach.agents.stores.rows import EventRow
from kavach.agents.wording import one_line, when
from kavach.interp.errors import Exit
from kavach.interp.machine import current_machine


class _Choice:
    """What the person at the terminal has chosen for this run."""

    resends: str | None = None


def keeps_receipts(agent: AgentConfig) -> bool:
    return bool(agent.deployment.resends) and not current_machine().local(AgentContext).has_main_finished


def resumes(agent: AgentConfig, row: EventRow) -> bool:
    """Whether the send is answered by this event, or else runs again. Ends the run if nobody says which."""
    machine, ask = current_machine(), agent.deployment.ask_person
    choice = machine.local(_Choice)
    what = one_line(
        f"the last run did not finish, and had already sent {row.shown}, which ran at {when(row.ended or 0)}"
    )
    question = f"{what[0].upper()}{what[1:]}.\n"
    while (how := choice.resends or agent.deployment.resends) == "stop":
        typed = ask and ask(f"{question}Go on from where it stopped, or do it all again? [resume/fresh/stop] ")
        word, question = (typed or "").strip().lower(), ""
        if typed is None or word in ("s", "stop"):
            hint = "`--resume` answers such sends from the store, and `--fresh` runs them again"
            machine.console.write_error(f"error: {what}\nhint: {hint}\n")
            raise Exit(1)
        choice.resends = {"r": "resume", "resume": "resume", "f": "fresh", "fresh": "fresh"}.get(word)
    return how == "resume"
