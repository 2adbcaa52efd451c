from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trueloop.ecosystems.reports import excerpt, findings_in

from support.runners import Sample, need

SEEN_AT = Path("/sandbox/work")
NOISE = "".join(f"12:30:{number % 60:02}: step {number}\n" for number in range(5000))


def count_findings(output):
    return len(findings_in(output))


@pytest.mark.parametrize("form", ["full", "concise"])
def test_ruff(tmp_path, form):
    sample = Sample(tmp_path, {"a.py": "import os\nimport re\n", "b c.py": "import os\n"})
    pytest.importorskip("ruff")
    sample.run(f"python -m ruff check --isolated --select F401 --output-format {form}")
    assert count_findings(sample.output) == count_findings(sample.output * 2) == 3


def test_rustc(tmp_path):
    need("rustc")
    sample = Sample(tmp_path, {"a.rs": 'fn f(_: u8) {}\nfn main() { f("1"); nowhere(); }'})
    assert sample.run("rustc --emit=metadata a.rs") is None
    assert count_findings(sample.output) == 2


@pytest.mark.parametrize(
    "log",
    [
        "a.py:1: error: Bad  [misc]\na.py:1: note: See\na.py:2:5: error: Bad  [misc]\nFound 2 errors in 1 file",
        "src/a.ts(1,7): error TS2322: No.\nsrc/a.ts(2,7): error TS2322: No.",
        "\n/w/a.js\n  1:7  error  Unused  no-unused-vars\n\n/w/b.js\n  1:7  error  Unused  no-unused-vars\n",
        "# m\nvet: ./a.go:3:2: undefined: x\n./a.go:4:2: unreachable code",
        "[ERROR] /w/A.java:[3,9] cannot find symbol\n[ERROR] /w/A.java:[4,9] cannot find symbol\n" * 2,
    ],
)
def test_other_tools(log):
    assert count_findings(NOISE + log) == 2


@pytest.mark.parametrize("fault", ["src/a.py:3:1: E722 bare except", "TypeError: x is not a function"])
def test_the_fault_in_the_middle_of_a_flood_is_kept_with_the_last_words(fault):
    log = f"{NOISE}\x1b[31m{fault}\x1b[0m\n    at f ({SEEN_AT}/src/b.js:1:1)\n{NOISE}gave up"
    short = excerpt(log, 1500, seen_at=SEEN_AT)
    assert f"{fault}\n    at f (src/b.js:1:1)" in short
    assert short.endswith("gave up")


LINES = st.sampled_from(["a.py:1:1: 错误", "b.py:2: no", "Error: " + "长" * 500, "", "plain", "x" * 900])


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(LINES, max_size=40), st.integers(0, 3000))
def test_an_excerpt_keeps_to_its_limit(lines, limit):
    assert len(excerpt("\n".join(lines), limit, seen_at=SEEN_AT).encode()) <= limit
