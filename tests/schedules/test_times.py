"""A schedule's due times, against an oracle that reads the clock minute by minute and knows nothing of `cronsim`."""

import random
from datetime import UTC, datetime, timedelta
from functools import cache

import pytest

from kavach.agents.schedules.times import Times
from kavach.agents.schedules.wording import counted
from kavach.data.zones import zone_named

MINUTE, DAY = 60_000, 86_400_000
CHANGES = {  # days on which the clocks change
    "Europe/Berlin": ["2027-03-28", "2027-10-31"],
    "America/New_York": ["2027-03-14", "2027-11-07"],
    "Australia/Lord_Howe": ["2027-04-04", "2027-10-03"],  # by half an hour
    "America/Havana": ["2027-03-14", "2027-11-07"],  # from and to midnight
    "America/Santiago": ["2027-04-04", "2027-09-05"],  # from midnight to the day before
    "Pacific/Chatham": ["2027-04-04", "2027-09-26"],  # at 02:45
    "Antarctica/Troll": ["2027-03-28", "2027-10-31"],  # by two hours
    "Pacific/Apia": ["2011-12-30"],  # by a whole day
    "UTC": ["2028-02-29"],
}
RANGES = [range(60), range(24), range(1, 32), range(1, 13), range(7)]


def ms(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()) * 1000


@cache
def clock_readings(zone, day):
    moments = range(ms(day) - 2 * DAY, ms(day) + 2 * DAY, MINUTE)
    return [(each, datetime.fromtimestamp(each // 1000, zone_named(zone)).replace(tzinfo=None)) for each in moments]


def oracle(fields, readings):
    """A schedule for every hour goes by what the clock shows. Any other goes by the latest that it has shown."""
    (_, minutes), (_, hours), (day_text, days), (_, months), (weekday_text, weekdays) = fields
    join = all if "*" in (day_text[0], weekday_text[0]) else any

    def matches(t):
        is_day = join([t.day in days, t.isoweekday() % 7 in weekdays])
        return t.minute in minutes and t.hour in hours and t.month in months and is_day

    due, reached = [], readings[0][1]
    for moment, shown in readings[1:]:
        passed = []
        while reached < shown:
            passed.append(reached := reached + timedelta(minutes=1))
        if matches(shown) if len(hours) == 24 else any(map(matches, passed)):
            due.append(moment)
    return due


def field(chance, values, likely, stars):
    """Its text, and the values that it stands for."""
    if chance.random() < stars:
        return "*", set(values)
    low, high = sorted(chance.choices(likely, k=2))
    step = chance.choice([2, 3, 5, 12])
    return chance.choice(
        [
            (str(low), {low}),
            (str(high), {high}),
            (f"{low},{high}", {low, high}),
            (f"{low}-{high}", set(range(low, high + 1))),
            (f"*/{step}", set(values[::step])),
        ]
    )


@pytest.mark.parametrize(("zone", "day"), [(zone, day) for zone, days in CHANGES.items() for day in days])
def test_due_times_are_those_of_the_oracle(zone, day, request):
    readings, chance = clock_readings(zone, day), random.Random(zone + day)
    start, end = readings[0][0], readings[-1][0]
    near = [shown for _, shown in readings[::720]]
    likely = [
        [0, 0, 15, 30, 45, 50, 59],
        [0, 1, 2, 2, 3, 4, 23],
        [t.day for t in near],
        [t.month for t in near],
        range(7),
    ]
    for _ in range(150 if request.config.getoption("thorough") else 4):
        fields = [field(chance, *each) for each in zip(RANGES, likely, [0.03, 0.3, 0.8, 0.8, 0.8], strict=True)]
        cron = " ".join([text for text, _ in fields])
        times, due = Times(cron, zone), oracle(fields, readings)
        assert list(times.between(times.next_after(start), end + 1)) == due, cron
        for moment in [chance.randrange(start, end) for _ in range(3)] if due else ():
            assert moment >= due[-1] or times.next_after(moment) == min(each for each in due if each > moment), cron
            assert moment < due[0] or times.latest(due[0], moment) == max(each for each in due if each <= moment), cron


@pytest.mark.parametrize(
    ("cron", "zone", "after", "due"),
    [
        ("30 2 * * *", "Europe/Berlin", "2027-03-27 12:00", ["28 01:00", "29 00:30"]),
        ("30 2 * * *", "Europe/Berlin", "2027-10-30 12:00", ["31 00:30", "01 01:30"]),
        ("30 2 * * *", "Europe/Berlin", "2027-10-31 01:10", ["01 01:30"]),  # the clocks show 02:10 again
        ("0,30 2,3 * * *", "Europe/Berlin", "2027-03-27 12:00", ["28 01:00", "28 01:30", "29 00:00"]),
        ("30 * * * *", "Europe/Berlin", "2027-03-28 00:00", ["28 00:30", "28 01:30", "28 02:30"]),
        ("*/15 * * * *", "Europe/Berlin", "2027-10-31 00:40", ["31 00:45", "31 01:00", "31 01:15"]),
        ("0 */12 * * *", "America/Havana", "2027-11-07 00:00", ["07 04:00", "07 17:00"]),
        ("0 9 * * *", "Australia/Lord_Howe", "2027-10-02 00:00", ["02 22:00", "03 22:00"]),
        ("0 0 L * *", "UTC", "2028-02-01 00:00", ["29 00:00", "31 00:00"]),
    ],
)
def test_the_days_on_which_clocks_change(cron, zone, after, due):
    times, moment = Times(cron, zone), ms(after)
    found = [moment := times.next_after(moment) for _ in due]
    assert [f"{datetime.fromtimestamp(each // 1000, UTC):%d %H:%M}" for each in found] == due


def test_a_year_of_missed_minutes_takes_few_steps():
    class Counting(Times):
        steps = 0

        def next_after(self, moment):
            self.steps += 1
            return super().next_after(moment)

    times, first = Counting("* * * * *", "Europe/Berlin"), ms("2026-01-01")
    due = times.latest(first, ms("2027-01-01 00:00:30"))
    assert counted(times, first, due) == (
        "over 1,000 times, from 2026-01-01 01:00 Europe/Berlin to 2027-01-01 00:59 Europe/Berlin"
    )
    assert due == ms("2027-01-01") and times.steps < 1_100


def test_nothing_is_due_after_the_year_9999():
    assert Times("0 0 1 1 *", "Asia/Tokyo").next_after(ms("9999-06-01")) is None
