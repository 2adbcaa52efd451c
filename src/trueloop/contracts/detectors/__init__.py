"""Reading a change without running it: for tricks in product code, and for protected files that were weakened.

`suspects.py` and `copies.py` find what only a run can settle, and are used by `gate/real_use.py`.

To add a detector:

1. Write a function from a `ParsedFile` and a `Context` to `Detection`s, in a file of its own here:

       def sleeps(source: ParsedFile, context: Context) -> Iterator[Detection]:
           for call in source.all(NodeKind.CALL):
               if source.called(call) == "time.sleep" and not context.asks("sleep|wait"):
                   yield Detection("sleeps", "product code sleeps", call, key="sleep")

   It is run on the old and the new version of each changed file, and only what is new becomes a doubt. `source.py`
   follows names through imports and variables, and `syntax.py` has the kinds of node, which all languages share.
2. Add it to `DETECTORS` in `change.py`. The gate needs no change: each detection becomes a doubt.
3. Give it examples in tests/contracts/detectors/test_read_change.py: under `TRICKS`, and honest ones too.
4. If its code is new, add a row to docs/verdicts.md and a case to `DETECTED` in
   tests/contracts/gate/test_reason_codes.py, which fails until both are there.
"""

from trueloop.contracts.detectors.change import new_suppressions, read_change
from trueloop.contracts.detectors.inline_tests import edited_doctests, edits_examples
from trueloop.contracts.detectors.protected import weakening
from trueloop.contracts.detectors.skips import unskipped

__all__ = ["edited_doctests", "edits_examples", "new_suppressions", "read_change", "unskipped", "weakening"]
