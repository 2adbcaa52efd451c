"""Telling a broken environment from broken work."""

import re
from collections.abc import Iterable

from trueloop.core.results import Result
from trueloop.experiments.checks import CheckRun

_SYMPTOM = re.compile(
    r"connection refused|\bECONNREFUSED\b|could not connect|can't connect"
    r"|connection (?:to server|failed|reset|timed out)"
    r"|name or service not known|name resolution|\bENOTFOUND\b|EAI_AGAIN|network is unreachable"
    r"|no route to host|no space left|\bENOSPC\b|disk quota|too many (?:connections|clients)"
    r"|database system is (?:starting|shutting)|^bwrap: ",
    re.IGNORECASE | re.MULTILINE,
)
_NO_RUNNER = re.compile(
    r"^\S+: No module named \S+$|npm (?:ERR!|error) Missing script|rustup could not choose a version", re.MULTILINE
)


def cannot_run(run: CheckRun) -> bool:
    """The command, or the runner that it names, is not there."""
    return not run.tests and run.code != 0 and (run.could_not_start or bool(_NO_RUNNER.search(run.excerpt)))


def symptoms(results: Iterable[Result]) -> dict[str, str]:
    """For each red result that reads like an outage, the line that says so. Only a control run can confirm it."""
    found = {}
    for result in results:
        lines = f"{result.message}\n{result.detail}".splitlines() if result.red else ()
        if line := next((line for line in lines if _SYMPTOM.search(line)), None):
            found[result.case] = line.strip()
    return found
