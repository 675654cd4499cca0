"""What `kavach erase` does to states and signals. `test_stores_with_states.py` tries that in a cluster."""

import json

from kavach.agents.stores.signals import Signal
from kavach.agents.stores.states import StateRow
from tests.backups.steps import done
from tests.durability.project import AUDITED
from tests.operator.test_erase import ADA, NADA, alone, kept

PROGRAM = f"""
use std.agents

type Contact {{
    mail: String
    invariant mail.contains("@")
}}

agent Desk {{
    {AUDITED}
    can Clock
    state spent: [String: Int]
    state visits: [(String, String): Int]
    state buyers: [String: [String]]
    state scores: [String: [String: Int]]
    state contacts: [String: Contact]

    on buy(customer: String, item: String) {{
        spent.update(customer, n => (n ?? 0) + 1)
        visits.set((item, "by {{customer}}"), 1)
        buyers.update(item, all => (all ?? []) + [customer])
        scores.update(item, all => [customer: 1, "others": (all ?? [:]).len()])
        agents.signal("news", "from {{customer}}")
    }}
    on stock(item: String, mail: String) {{ spent.set(item, 0) }}
    on tell(text: String, mail: String) {{ agents.signal("news", text) }}
    on keep(text: String, mail: String) {{ contacts.set("boss", Contact(mail: text.trim())) }}
    on hear(a: String, b: String) -> String {{ agents.wait_for<String>("news", within: 0.ms) ?? "nothing" }}
}}

fn main() ! Error {{
    const desk = Desk.start()
    for words in cli.args().map(arg => arg.split(",")) {{
        match words[0] {{
            "buy" => try desk.buy(words[1], words[2])
            "stock" => try desk.stock(words[1], "")
            "tell" => try desk.tell(words[1], "")
            "keep" => try desk.keep(words[1], "")
            _ => print(try desk.hear("", ""))
        }}
    }}
}}
"""


def entries(project):
    return {f"{row.state} {row.key}": json.loads(row.value) for row in project.rows(StateRow)}


@alone
def test_entries_under_the_value_go_and_the_others_lose_only_that(project):
    project.install(PROGRAM)
    assert project.run(f"buy,{NADA},tea", f"buy,{ADA},tea", f"tell,ask {ADA} first").code == 0
    out = done(project, "erase", f"customer={ADA}").out
    assert "removed 2 keys of a state" in out and "removed 1 signal that nobody had taken" in out
    assert entries(project) == {
        f'spent "{NADA}"': 1,
        f'visits ["tea","by {NADA}"]': 1,
        'buyers "tea"': [NADA, "<erased>"],
        'scores "tea"': {"others": 2},
    }
    assert ADA not in kept(project).replace(NADA, "")
    heard = project.run("buy,bob,tea", "hear", "hear", "hear", "hear").out
    assert heard == f"from {NADA}\nask <erased> first\nfrom bob\nnothing\n"


@alone
def test_a_short_value_takes_only_the_entries_that_its_events_wrote(project):
    project.install(PROGRAM)
    project.run("buy,7,tea", "buy,8,7", "stock,9")
    assert "removed 1 key of a state" in done(project, "erase", "customer=7").out
    assert 'spent "7"' not in entries(project) and entries(project)['buyers "7"'] == ["8"]
    assert [signal.event for signal in project.rows(Signal)] == [2]


@alone
def test_a_value_that_would_not_fit_its_type_is_left_and_reported(project):
    project.install(PROGRAM)
    project.run(f"keep,{ADA}")
    code, _, err = project.do("erase", f"text={ADA}")
    assert code == 1 and "in a state whose key or type does not let it be blanked" in err
    assert entries(project) == {'contacts "boss"': {"mail": ADA}}
    done(project, "state", "remove", "Desk.contacts", '"boss"')
    assert "found the value nowhere" in done(project, "erase", f"text={ADA}").out
