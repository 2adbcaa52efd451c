"""Judging outputs.

To add a scorer, such as `max_words: 50`:

1. Give it a field with a docstring in `ScorerKinds`, in `spec/scorers.py`: `max_words: int | None = None`.
2. Write a function `(spec, trial, output) -> Grade` here; `limits.py` has short ones. `wanted(spec, trial)` is the
   field's value with `{{expected}}` and the like filled in. Raise `ScorerFailure` if it cannot judge.
3. Add the function to `_FUNCTIONS` in `factory.py`. A scorer that has to open something first, such as a model or
   worker processes, gets a `case` in `ScorerFactory.make` instead, which imports its module and hands it that.
4. Add a row to `docs/reference/suite.md` and a test to `tests/evals/scorers`, and regenerate the suite's schema as
   `tests/docs` says when it fails.
"""
