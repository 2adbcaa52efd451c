"""Evaluation: score a system on a suite of cases, and compare runs.

spec/       a suite's file: its cases, its target and its scorers
targets/    calling the system under test; its `__init__.py` says how to add a kind
scorers/    judging an output; its `__init__.py` says how to add a kind
run/        one trial from target to result, and many of them at once
workers/    the processes in which users' functions run
cluster/    the same trials on other machines
analysis/   what results come to, and whether two runs differ
usecases/   what the commands do, from `evaluate.py` on
reports/    the records that `--json` prints, and every other format of them
records.py  what is kept in the ledger
api.py      `trueloop.evaluate` and the rest of the Python API
"""
