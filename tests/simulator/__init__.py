"""A seeded simulator of agents that pay, in the manner of FoundationDB's.

The interpreter, the gate, the journal and the SQLite store are the real ones, on a virtual clock. All else is simulated
and draws on one seeded source of chance, so a seed gives the same history every time.

| File | Is |
|---|---|
| `plan.py`, `programs.py` | what a seed chooses first, and the programs that it chooses from |
| `simulation.py` | the steps of a history: sends, answers, orders, stops, edits and time |
| `process.py`, `disk.py` | one run of the program until it is killed, and what outlasts that |
| `world.py` | the clock, the chance and the history that all parts share |
| `bank.py`, `model.py`, `clients.py`, `people.py` | those whom the agents deal with |
| `operating.py`, `visit.py` | an operator who pauses, cancels, checks deploys, backs up and restores |
| `inspector.py` | looks for events that an edit has stopped, or that nothing wakes |
| `facts.py`, `record.py` | what they all saw and did |
| `judge.py`, `judge_operating.py` | the promises that are checked against that. They import nothing of Kavach |
| `faults.py` | faults that are put back on purpose, to show that the judge finds them |
| `troubles.py` | the stops and the passing of time |
| `office/` | a second family of histories, for state, turns, signals and schedules |

To add a kind of trouble, give it a fact, a step in `simulation.py`, and if it needs one a rule in `judge.py`.
"""
