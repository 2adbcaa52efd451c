"""Judging outputs.

To add a scorer, such as `max_words: 50`:

1. Give it a field with a docstring in `ScorerKinds`, in `spec/scorers.py`: `max_words: int | None = None`.
   In that file, add it to `_BARE` if its name alone should compare with the case's expected value, and to
   `_ONLY_FOR` under each option that it honours, such as `ignore_case`. `not`, `at` and `weight` work unasked.
2. Write a function `(spec, trial, output) -> Grade` here; `limits.py` has short ones, and `matching.py` those
   that compare texts. The output is any JSON value, and `core.values.as_text` makes a text of it. `wanted(spec, trial)`
   is the field's value with `{{expected}}` and the like filled in. Raise `ScorerFailure` if it cannot judge.
3. Add the function to `_FUNCTIONS` in `factory.py`. A scorer that has to open something first, such as a model or
   worker processes, gets a `case` in `ScorerFactory.make` instead, which imports its module and hands it that.
4. Add a row to `docs/reference/suite.md` and a test to `tests/evals/scorers/test_built_in.py`.
   `REWRITE_DOCS=1 pytest tests/docs -k current` renews the suite's schema.
"""
