"""What trueloop itself costs, in CPU-seconds: `--help`, and a warm `check` in a repository of many files.

python benchmarks/overhead.py [FILES]
"""

import json
import sys

from scratch import TRUELOOP, scratch

CHECK = "python -m unittest -v tests.test_answer"
TEST = "import unittest\nfrom answer import answer\nclass T(unittest.TestCase):\n"
TEST += "    def test_answer(self): self.assertEqual(answer(20), 40)\n"
WORK = {"not_done": "def answer(n): return n + 1\n", "done": "def answer(n): return n + n\n"}

count = int(sys.argv[1]) if sys.argv[1:] else 50_000
with scratch() as s:
    bare = min(s.cpu(sys.executable, "-c", "pass")[0] for _ in range(5))
    helped = min(s.cpu(*TRUELOOP, "--help")[0] for _ in range(5))
    print(f"--help: {helped:.2f} CPU-s, {helped / bare:.1f} times a bare Python")

    files = {f"src/{n // 1000}/{n // 50}/file_{n}.py": f"value = {n}\n" for n in range(count)}
    contract = {"task": "Double it", "checks": {"tests": CHECK}, "protect": ["tests/**"], "baseline_runs": 2}
    s.commit(
        {**files, "answer.py": "def answer(n): return n\n", "tests/test_answer.py": TEST, "trueloop.yaml": contract}
    )
    s.run(*TRUELOOP, "freeze")
    own = min(s.cpu("sh", "-c", f"{CHECK} 2>&1")[0] for _ in range(3))
    for verdict, source in WORK.items():
        times = []
        for attempt in range(3):
            (s.dir / "answer.py").write_text(source + "\n" * attempt)
            seconds, output = s.cpu(*TRUELOOP, "check", "--json")
            assert json.loads(output)["verdict"] == verdict, output
            times.append(seconds)
        added = min(times) - own * (3 if verdict == "done" else 1)
        print(f"warm check, {verdict}, {count:,} files: adds {added:.2f} CPU-s to the checks' own")
