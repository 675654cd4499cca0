"""A second family of histories: an agent that keeps state, takes turns, waits for signals and has a schedule.

It runs in the same world as the refund desk, on the same disk and under the same operator. Each job is a list of steps,
and writes what they have come to in a diary outside the agent. The judge reads only that diary.

| File | Is |
|---|---|
| `office.kav.txt`, `jobs.py` | the program with its editions, and the jobs that a seed chooses |
| `simulation.py`, `process.py` | the steps of a history, and one run of the program |
| `facts.py`, `diary.py` | what was seen, and that arranged by job and by step |
| `judge.py` | the promises. Like the two above, it imports nothing of Kavach |
| `faults.py` | faults that are put in on purpose |
"""
