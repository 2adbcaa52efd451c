"""Whether reading a runner's output takes time in step with its size: python benchmarks/readers.py

Each shape is read at two sizes. Four times the text should take about four times the processor time.
"""

import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

from trueloop.ecosystems import reports

SMALL, LARGE = 225_000, 900_000
WORST_RATIO, TOO_QUICK_TO_TELL = 8, 0.3

GO_EVENT = json.dumps({"Action": "output", "Package": "p", "Test": "TestA", "Output": "@"})
RAN = "\n" + "-" * 70 + "\nRan 1 test in 0.1s\n\nOK (skipped=1)\n"
# `@` stands for the filling.
OUTPUTS = {
    "go -v": "=== RUN   TestA\n@\n--- FAIL: TestA (0.00s)\nFAIL\tp\t0.1s\n",
    "go -v, skipped": "=== RUN   TestA\n @\n--- SKIP: TestA (0.00s)\nok  \tp\t0.1s\n",
    "go -json": '{"Action":"run","Package":"p","Test":"TestA"}\n' + GO_EVENT + "\n",
    "go build": "FAIL\tp [build failed]\n# @",
    "unittest": "test_a (m.A.test_a) ... @" + RAN,
    "unittest, cut short": "test_a (m.A.test_a) ... \n@",
    "cargo": "     Running tests/a.rs (target/a-1)\nrunning 9 tests\n@\nfailures:\n---- a stdout ----\n@\nfailures:\n",
    "jest": '{"numFailedTestSuites":@',
}
REPORTS = {
    "junit": "<testsuite><testcase name='a'><failure>@</failure></testcase></testsuite>",
    "junit names": "<testsuite><testcase classname='a.js' name='@'><failure/></testcase></testsuite>",
    "node": "<testsuites><testsuite name='a'><testcase classname='test' name='b'/></testsuite></testsuites>",
}
FILLINGS = ["[", "(", "{", " ", "1", "a.", ":1", "test", "test (", "--- FAIL: ", "skipped '", "✖ a (1", " > ", "a\n"]


def seconds(text: str, as_report: bool, folder: Path) -> float:
    report = folder / "report.xml"
    report.write_text(text)
    started = time.process_time()
    with contextlib.suppress(reports.BrokenReport):
        reports.read_tests(output=text, reports=[report] if as_report else [], base=folder, seen_at=folder)
    reports.excerpt(text, 5000, seen_at=folder)
    reports.findings_in(text)
    return time.process_time() - started


def main() -> int:
    too_slow = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, shape in (OUTPUTS | REPORTS).items():
            times = {}
            for filling in FILLINGS:
                texts = (
                    (shape + "<!--@-->" * (name == "node")).replace("@", filling * (size // len(filling)))
                    for size in (SMALL, LARGE)
                )
                times[filling] = [seconds(text, name in REPORTS, Path(folder)) for text in texts]
            filling, (small, large) = max(times.items(), key=lambda item: item[1][1])
            too_slow += any(large > max(WORST_RATIO * small, TOO_QUICK_TO_TELL) for small, large in times.values())
            print(f"{name:22} slowest with {filling!r:14} {large:5.2f} s, {large / small:4.1f} times", flush=True)
    return 1 if too_slow else 0


if __name__ == "__main__":
    sys.exit(main())
