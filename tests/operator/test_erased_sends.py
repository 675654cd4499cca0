"""Which of the events that agents send each other `kavach erase` takes."""

import json
import re
from random import Random

import pytest

from tests.durability.project import AUDITED, until
from tests.operator.test_erase import ADA, NADA, alone, as_the_release_left_it

CHAIN = f"""
agent Van {{
    {AUDITED}
    can Bank
    on drive(parcel: String) -> String ! Error {{ try Bank.bonus(parcel) }}
}}

agent Depot {{
    {AUDITED}
    can Bank, Van
    on ship(parcel: String) -> String ! Error once by parcel {{ try Van.drive(parcel) }}
    on remind(who: String) -> String ! Error {{ try Van.drive("letter{{who.len()}}") }}
}}

agent Desk {{
    {AUDITED}
    can Bank, Depot, Van
    on order(customer: String, parcel: String, way: String) -> String ! Error {{
        const _ = try Bank.mark("gate")
        if way == "depot" {{ return try Depot.ship(parcel) }}
        if way == "van" {{ return try Van.drive(parcel) }}
        try Bank.pay(parcel)
    }}
    on remind(customer: [String]) -> String ! Error {{
        for each in customer.take(2) {{ const _ = try Depot.remind(each) }}
        "reminded"
    }}
}}

fn main() ! Error {{
    const van = Van.start(Bank: World())
    const desk = Desk.start(Bank: World(), Depot: Depot.start(Bank: World(), Van: van), Van: van)
    if cli.args().take(1) == ["remind"] {{
        print(try desk.remind(cli.args()[1].split(",")))
        return
    }}
    const _ = try cli.args().parallel_map(send => {{
        const words = send.split(",")
        while not fs.exists("go-{{words[1]}}") {{ time.sleep(5.ms) }}
        try desk.order(words[0], words[1], words[2])
    }})
}}
"""


def logged(project):
    return [json.loads(line) for line in project.do("audit", "--format", "json").out.splitlines()]


def erased_by(project, subject):
    code, out, err = project.do("erase", subject)
    assert (code, err) == (0, "")
    return set(re.findall(r"\w+-\d+", out.splitlines()[0]))


def test_of_many_overlapping_sends_each_erasure_takes_only_its_customers(project):
    random, ways = Random(15), ["depot", "van", "bank"] * 2
    random.shuffle(ways)
    parcels = [f"parcel{number}" for number in range(len(ways))]
    project.install(CHAIN)
    for parcel in parcels:
        project.set(f"hold-{parcel}")
    with project.live():
        run = project.start(*[f"c{n}@example.com,{parcels[n]},{way}" for n, way in enumerate(ways)])
        for begun, end in [(0, 4), (4, 6)]:  # the second wave begins while the sends of the first are in flight
            project.set("hold-gate")
            for parcel in parcels[begun:end]:
                project.set(f"go-{parcel}")
            run.until(lambda count=begun + end: len(project.effects()) == count)
            project.unset("hold-gate")  # so that they all send at once
            run.until(lambda count=2 * end: len(project.effects()) == count)
        for parcel in random.sample(parcels, len(parcels)):
            project.unset(f"hold-{parcel}")
        assert run.end().code == 0
        until(lambda: len(logged(project)) == 18)
    calls = [(entry["request"].rpartition("-")[0], entry["shown"]) for entry in logged(project)]
    theirs = [{event for event, shown in calls if f'"{parcel}"' in shown} for parcel in parcels]
    assert [len(events) for events in theirs] == [{"depot": 3, "van": 2, "bank": 1}[way] for way in ways]
    for number in random.sample(range(len(ways)), len(ways)):
        assert erased_by(project, f"customer=c{number}@example.com") == theirs[number]


@alone
@pytest.mark.parametrize(("more", "has_hashes"), [(0, True), (0, False), (300, True)])
def test_what_a_batch_sent_for_other_customers_stays(project, more, has_hashes):
    project.install(CHAIN)
    assert project.run("remind", ",".join([NADA, ADA, *map(str, range(more))])).out == "reminded\n"
    if not has_hashes:
        as_the_release_left_it(project, False)
    assert erased_by(project, f"customer={ADA}") == {"Desk-1", "Depot-2", "Van-2"}
