from trueloop.contracts.gate import Judgement
from trueloop.contracts.loop.feedback import feedback
from trueloop.core.results import Evidence, Result, Status
from trueloop.workcopy.sandbox.spec import Isolation


def failure(name, message, *frames):
    detail = "\n".join((*frames, "context\n" * 200, message))
    return Result(f"tests/test_a.py::{name}", Status.FAILED, evidence=(Evidence("tests", message, detail),), family="t")


def test_each_cause_gets_one_traceback_however_many_share_it():
    rows = [failure(f"test_rows[{n}]", f"assert {n} == 0", "tests/test_a.py:9: in test_rows") for n in range(30)]
    keys = [failure(f"test_{n}", f"KeyError: 'k{n}'", f"tests/test_a.py:{20 + n}:", "a.py:5: in get") for n in range(7)]
    others = [
        failure("test_other_line", "assert 1 == 0", "tests/test_a.py:50: in test_other_line"),
        failure("test_other_place", "KeyError: 'k1'", "tests/test_a.py:60:", "a.py:77: in put"),
    ]
    results = [*rows, *keys, *others]
    judgement = Judgement("", 1, Isolation.NONE, failing=tuple(result.case for result in results))
    text = feedback(judgement, results, 6_000)
    headings = [line.rpartition("::")[2] for line in text.splitlines() if line.startswith("### ")]
    assert headings == ["test_rows[0]", "test_0", "test_other_line", "test_other_place"]
    assert "29 more tests like it" in text and "test_6: KeyError: 'k6'" in text
    assert len(text.encode()) <= 6_000
