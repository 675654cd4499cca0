"""Compares `earlier` and `tried` with a naive model, under concurrency and kills, on one machine and on three workers.

| File | Is |
|---|---|
| `shop.kav` | the agent. It keeps a diary of what it asks and gets, and a rule prints the lists that it reads |
| `jobs.py` | the calls that a seed chooses |
| `model.py` | works out from the diary what the lists may have held. It imports nothing of Kavach |
| `alone.py` | runs the jobs on one machine, with the simulator's clock, disk and kills |
"""
