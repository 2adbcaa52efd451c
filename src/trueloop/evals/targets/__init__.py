"""The systems that a suite can be pointed at.

To add a kind of target:

1. Give it a field with a docstring in `TargetSpec`, in `spec/suite.py`: a text, or a `Spec` in `spec/targets.py`.
2. Write a module here whose `open_target` is an async context manager that yields a `Target`; `command.py` is a
   short one. It is opened once for a run. A wrong spec raises `InputError` there, and a system that cannot start
   raises `BrokenEnvironment`. Yield a `Stepper` instead if something must last between the steps of a case.
3. Add a branch to `open_target` in `factory.py`, which imports the module and hands it what it needs.
4. Describe it in `docs/reference/targets.md`, and test it in `tests/evals/targets`.
   `REWRITE_DOCS=1 pytest tests/docs -k current` renews the suite's schema.
"""
