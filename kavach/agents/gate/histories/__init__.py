"""Histories at run time: the calls that `earlier(…)` and `tried(…)` give to rules. Only an agent with one loads this.

`recall.py` is what the gate uses. The calls of one event come from `of_event.py`, and those with a `by` from
`stored.py`. Both hold them as `calls.py` says, in the lists that rules are given, so judging a call copies nothing.
"""
