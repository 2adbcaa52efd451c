"""Telling a broken environment from broken work."""

import re
from collections.abc import Iterable

from trueloop.core.results import Result, is_unloaded
from trueloop.experiments.checks import CheckRun
from trueloop.experiments.runner import INSTALL
from trueloop.experiments.scenario import Outcome

_SYMPTOM = re.compile(
    r"connection refused|\bECONNREFUSED\b|could not connect|can't connect"
    r"|connection (?:to server|failed|reset|timed out)"
    r"|name or service not known|name resolution|\bENOTFOUND\b|EAI_AGAIN|network is unreachable"
    r"|no route to host|no space left|\bENOSPC\b|disk quota|too many (?:connections|clients)"
    r"|database system is (?:starting|shutting)|^(?:bwrap|sandbox-exec): ",
    re.IGNORECASE | re.MULTILINE,
)
_NO_RUNNER = re.compile(
    r"^\S+: No module named \S+$|npm (?:ERR!|error) Missing script|rustup could not choose a version"
    r"|^error: Failed to spawn|^Command not found: |ERR_PNPM_(?:NO_SCRIPT|RECURSIVE_EXEC_FIRST_FAIL\s+Command \S+ not)"
    r"|^error Command \S+ not found|^Usage Error: Couldn't find|npx canceled due to missing packages"
    r"|Read-only file system \(os error 30\)",
    re.MULTILINE,
)
# What each package manager says when it cannot get an interpreter or a package, or cannot write where it has to.
_NO_PACKAGES = re.compile(
    "|".join(
        (
            r"^(?:error:|\s*\u00d7) (?:Failed to (?:fetch|download|prepare|install|initialize cache)|Request failed"
            r"|No solution found|No interpreter found|failed to (?:remove|create) (?:file|directory))",
            r"^ERROR: (?:No matching distribution|Could not install packages)|^All attempts to connect to ",
            r"could not find python interpreter|^\S+: (?:packaging backend failed|failed with env name)",
            r"^npm (?:ERR!|error) code (?:E40[134]|ENOTFOUND|EAI_AGAIN|ECONN\w+|ENOTCACHED|EROFS|ETARGET)",
            r"ERR_PNPM_(?:FETCH|META_FETCH|NO_OFFLINE|ABORTED_REMOVE|UNEXPECTED_STORE)",
            r"Error when performing the request to ",
            r"@v\S+: (?:Get|reading|module lookup disabled|mkdir|open) |^go: (?:download go|could not create|writing)",
            r"^error: (?:failed to (?:get|download|load source)|no matching package named)",
            r"^\[ERROR\].*(?:could not be resolved|Could not (?:resolve dep|create local)|Non-resolvable)",
        )
    ),
    re.MULTILINE,
)


def cannot_run(run: CheckRun) -> bool:
    """The command, the runner that it names, or the packages that it needs are not to be had."""
    no_runner = not run.tests and run.code != 0 and (run.could_not_start or bool(_NO_RUNNER.search(run.excerpt)))
    return no_runner or lacks_packages(run)


def lacks_packages(run: CheckRun) -> bool:
    none_ran = all(is_unloaded(test.case) for test in run.tests)
    return none_ran and run.code != 0 and bool(_NO_PACKAGES.search(run.log))


def index_outage(outcome: Outcome) -> str | None:
    """The line in which the installer of new dependencies says that it reached no index, or had no room."""
    run = outcome.failed_setup
    lines = run.log.splitlines() if run and run.name == INSTALL else ()
    return next((line.strip() for line in lines if _SYMPTOM.search(line)), None)


def symptoms(results: Iterable[Result]) -> dict[str, str]:
    """For each red result that reads like an outage, the line that says so. Only a control run can confirm it."""
    found = {}
    for result in results:
        lines = f"{result.message}\n{result.detail}".splitlines() if result.red else ()
        if line := next((line for line in lines if _SYMPTOM.search(line)), None):
            found[result.case] = line.strip()
    return found
