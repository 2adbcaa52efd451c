"""Freezing and checking a `Project` in this process, which spares each verdict the start of the command."""

import contextlib
import os
from unittest import mock

from trueloop import agents
from trueloop.contracts.reports.verdict import verdict_report
from trueloop.contracts.usecases import check, freeze, sources, waivers
from trueloop.core import stored

from support.project import UNITTEST


class Gate:
    def __init__(self, project):
        self.project = project

    def freeze(self, **options):
        with mock.patch.dict(os.environ, self.project.env, clear=True):
            return freeze.freeze(*self._contract(), **options)

    def check(self, files=None, *, base=None, reviewer=None, **options):
        """The verdict as `--json` gives it, and the set of its reasons' codes as `codes`."""
        self.project.write(files or {})
        with mock.patch.dict(os.environ, self.project.env, clear=True), contextlib.chdir(self.project.dir):
            reviewer = reviewer and agents.resolve(reviewer)
            checked = check.check(*self._contract(), base=base, reviewer=reviewer, **options)
        view = stored.dump(verdict_report(checked.judged.judgement, checked.judged.results))
        return {**view, "codes": {reason["code"] for reason in view["reasons"]}}

    def outcome(self, files=None, **options):
        view = self.check(files, **options)
        return view["verdict"], view["codes"]

    def waive(self, view):
        """Every reason of that verdict."""
        for reason in view["reasons"]:
            waivers.waive(self.project.home.ledger, str(self.project.dir), reason["id"], "I read it")

    def _contract(self):
        home = self.project.home
        work_copies = sources.open_work_copies(home, self.project.dir)
        return home, work_copies, sources.from_file(work_copies, self.project.dir / "trueloop.yaml")


DONE = ("done", set())


def counter(project):
    """A contract's keys by which each run of the tests leaves a mark, and Python code that counts the marks."""
    marks = project.top / "marks"
    marks.mkdir()
    keys = {"checks": {"tests": f"mktemp {marks}/XXXXXX; {UNITTEST}"}, "sandbox": {"write": [str(marks)]}}
    return keys, f"len(__import__('os').listdir('{marks}'))"
