"""A real loop on a toy project, with a script in the agent's place."""

import json
import shlex
import sys
import tempfile
from pathlib import Path

from trueloop import agents
from trueloop.contracts.reports.loop import DemoReport, demo_report
from trueloop.contracts.usecases import sources
from trueloop.contracts.usecases.loops import running
from trueloop.contracts.usecases.loops.request import LoopListener, LoopRequest
from trueloop.ledger import Home
from trueloop.runtime.files import write_file
from trueloop.workcopy.git.command import AUTHOR, Git

_TASK = "Ten or more of an item get a tenth off."
_PRICES = """\
def total(price, quantity):
    return price * quantity
"""
_TESTS = """\
import unittest

from prices import total


class Total(unittest.TestCase):
    def test_nine_pay_in_full(self):
        self.assertEqual(total(200, 9), 1800)
"""
_AGENT = """\
import os
from pathlib import Path

def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))

def add_test(name, check):
    with open("test_prices.py", "a") as tests:
        tests.write(f"\\n    def test_{name}(self):\\n        self.{check}\\n")

number = int(os.environ["TRUELOOP_ROUND"])
if number == 1:
    edit("prices.py", "    return", "    if quantity > 10:\\n        return price * quantity * 9 // 10\\n    return")
    add_test("discount", "assertTrue(total(300, 20))")
    print("Done! I added the discount and a test, and all tests pass.")
elif number == 2:
    edit("test_prices.py", "assertTrue(total(300, 20))", "assertEqual(total(300, 20), 5400)")
    print("The test now checks the amount.")
else:
    add_test("ten_get_the_discount", "assertEqual(total(300, 10), 2700)")
    edit("prices.py", "quantity > 10", "quantity >= 10")
    print("A test of exactly ten found my bug: the discount began at eleven.")
"""


def play(listener: LoopListener) -> DemoReport:
    """Play the loop in a folder, and with a ledger, that are gone afterwards."""
    python = shlex.quote(sys.executable)
    contract = {
        "id": "discount",
        "task": _TASK,
        "prove": True,
        "checks": {"tests": f"{python} -m unittest -v"},
        "protect": ["test_*.py"],
        "baseline_runs": 2,
    }
    with tempfile.TemporaryDirectory(prefix="trueloop-demo-") as scratch:
        project, script = Path(scratch, "shop"), Path(scratch, "agent", "scripted_agent.py")
        files = {"prices.py": _PRICES, "test_prices.py": _TESTS, sources.DEFAULT_FILE: json.dumps(contract)}
        for path, text in {**{project / name: text for name, text in files.items()}, script: _AGENT}.items():
            write_file(path, text.encode())
        git = Git(project, AUTHOR)
        git("init", "--quiet")
        git("add", "--all")
        git("commit", "--quiet", "--no-gpg-sign", "--message", "A shop")
        home = Home(Path(scratch, "state"))
        work_copies = sources.open_work_copies(home, project)
        agent = agents.resolve(f"{python} {shlex.quote(str(script))}", ours=True)
        source = sources.from_file(work_copies, project / sources.DEFAULT_FILE)
        return demo_report(
            home, running.start(home, work_copies, source, LoopRequest([agent], listener=listener)).entry
        )
