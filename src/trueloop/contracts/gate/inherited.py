"""Faults that were there before the work, and when they are not held against it: old lint errors, and red tests."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from trueloop.contracts.gate import environment, ids
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.frozen_files import FrozenFiles, make_runner
from trueloop.contracts.gate.withheld import Withheld, run_as_the_user
from trueloop.core.patterns import within
from trueloop.core.results import Result, Status, container_of
from trueloop.core.text import counted
from trueloop.ecosystems.commands import chains_linters, ends_with_its_tests
from trueloop.ecosystems.reports.findings import lists_them_all
from trueloop.experiments.scenario import Outcome
from trueloop.workcopy.sandbox.spec import Isolation
from trueloop.workcopy.work_copies import WorkCopies

# A failure that speaks of the machine, and not of the code, may be one that the user never sees.
_ABOUT_THE_MACHINE = re.compile(
    r"\bErrno \d|\bos error \d|\bE(?:NOENT|ACCES|PERM|ROFS|XDEV|BUSY)\b|permission denied|not permitted|read-only file"
    r"|no such file|(?:command|executable|file) ?not ?found|executable doesn't exist|not a git repository"
    r"|non-zero exit status|exit status \d|command failed|no module named|cannot find (?:module|package)"
    r"|cannot open shared object|PackageNotFound|unable to open|timed? ?out\b",
    re.IGNORECASE,
)
# Maven leaves out the modules that need a failed one, and Jest's `bail` the files that come after.
_STOPPED_EARLY = re.compile(r"^\[INFO\] .* SKIPPED$|^Test Suites: .* \d+ of \d+ total$", re.MULTILINE)
_CODE = re.compile(r"\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|sh)$")


def with_old_errors(work_copies: WorkCopies, frozen: FrozenContract, first: Outcome) -> FrozenContract:
    """A check in which only new errors count is green at the freeze, provided that all its errors can be read."""
    checks, base = dict(frozen.checks), work_copies.checkout.top / frozen.contract.root
    for run in first.checks:
        check = frozen.contract.checks[run.name]
        wanted = check.only_new and not checks[run.name].tests and not chains_linters(check.run, base)
        if wanted and run.findings and lists_them_all(run.log):
            green = {run.name: Status.PASSED}
            checks[run.name] = replace(checks[run.name], cases=green, old_errors=run.findings, old_code=run.code)
    return replace(frozen, checks=checks)


def old_error_notes(frozen: FrozenContract) -> Iterator[str]:
    for name, check in frozen.checks.items():
        if check.old_errors:
            yield f"check '{name}' had {counted(len(check.old_errors), 'error')} before the work; only new ones count"


def with_red_tests(
    work_copies: WorkCopies, files: FrozenFiles, frozen: FrozenContract, first: Outcome
) -> FrozenContract:
    """Sort the base's red tests into those that the user would see red too, and those of which that is not sure."""
    red = [test for test in first.tests if test.red and not frozen.excuses(test.case)]
    if not (frozen.terms.excuses_red and red):
        return frozen
    withheld = Withheld(work_copies, frozen.terms)
    sources = files.read(filter(_CODE.search, files.paths))
    code = b"\n".join(sources.values()).decode(errors="replace")
    if work_copies.isolation is Isolation.NONE:
        again, untried = None, withheld.named_in_code(code)
    else:
        outcome = run_as_the_user(withheld, make_runner(work_copies, files, frozen), frozen, code, red)
        again, untried = {test.case: test for test in outcome.tests}, withheld.stood_in_for(code)
    base = work_copies.checkout.top / frozen.contract.root
    whole = {name for name, check in frozen.contract.checks.items() if ends_with_its_tests(check.run, base)}
    whole -= {run.name for run in first.checks if _STOPPED_EARLY.search(run.log)}

    def doubt_about(test: Result) -> str:
        if test.family not in whole:
            return f"its failure keeps the rest of check '{test.family}' from running"
        if sign := _sign_of_our_making(test, again):
            own = sources.get(within(frozen.contract.root, container_of(test.case)), b"").decode(errors="replace")
            needs = withheld.named_in_message(test.message) or withheld.named_in_code(own) or untried
            return f"{sign}; in a contract, {needs[0]}" if needs else sign
        return f"the code names something that the checks lack; in a contract, {untried[0]}" if untried else ""

    return replace(frozen, red_on_base={test.case: doubt_about(test) for test in red})


def _sign_of_our_making(test: Result, as_the_user: Mapping[str, Result] | None) -> str:
    if as_the_user is not None:
        again = as_the_user.get(test.case)
        if not (again and again.red and ids.shape(again.message) == ids.shape(test.message)):
            return "it does not fail like this with your variables and files"
    # A traceback also quotes code, which may well speak of a timeout.
    said = [test.message, *(line for line in test.detail.splitlines() if not line.startswith(("    ", ">")))]
    if environment.symptoms([test]) or any(map(_ABOUT_THE_MACHINE.search, said)):
        return "it fails for want of a file, a package, a program or a service"
    return ""
