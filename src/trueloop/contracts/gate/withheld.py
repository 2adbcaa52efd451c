"""What the user's own runs of the tests have and the checks lack, and one run that shows which tests it matters to."""

import functools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from trueloop.contracts.gate import ids
from trueloop.contracts.gate.frozen import ContractTerms, FrozenContract
from trueloop.contracts.gate.frozen_files import FrozenFiles
from trueloop.core.patterns import below, within
from trueloop.core.results import Result, Status, container_of, is_unloaded, unloaded_id
from trueloop.core.secrets import secrets_in
from trueloop.experiments.checks import environment
from trueloop.experiments.runner import Runner
from trueloop.experiments.scenario import ExtraAccess, Outcome, Scenario
from trueloop.workcopy.sandbox.spec import Isolation
from trueloop.workcopy.work_copies import WorkCopies

_SHELLS_OWN = ("_", "PWD", "OLDPWD", "SHLVL")
_VARIABLE_IN_CODE = re.compile(r"""["'`](\w+)["'`]|\benv\.(\w+)|\$\{?(\w+)""")
_QUOTED = re.compile(r"""["'`]([^"'`\s]{2,200})["'`]""")
_PATH_IN_PROSE = re.compile(r"[\w.~-]*[./][\w./~-]*\w")
_ABOUT_NETWORK = re.compile(
    r"network|internet|offline|online|connect|reach|not running|server|service|database|postgres|mysql|redis|mongo",
    re.IGNORECASE,
)
_ABOUT_SERVICE = re.compile(rf"{_ABOUT_NETWORK.pattern}|available|docker", re.IGNORECASE)
_DOCKER = Path("/var/run/docker.sock")
# A test run writes to these and would fail on a read-only one, so they are shown only if a test names them.
_OUTPUT = re.compile(r"(?:^|/)(?:target|build|\.?coverage[^/]*|htmlcov|reports?|logs?|tmp|[^/]*\.(?:log|xml))/?$")
# Every sandbox has these, or has an empty one of its own.
_EVERYWHERE = ("usr", "bin", "sbin", "lib", "lib64", "etc", "dev", "proc", "sys")
_LIVE = ("/run/", "/var/run/")
_MOST_PATHS = 500


class Withheld:
    """Its `named_in_...` methods give, for each withheld thing that a text names, what to write in the contract."""

    def __init__(self, work_copies: WorkCopies, terms: ContractTerms) -> None:
        self._work_copies = work_copies
        self._terms = terms
        self._contract = terms.contract
        self.top = work_copies.checkout.top

    @functools.cached_property
    def variables(self) -> dict[str, str]:
        given = environment(self._contract.env, seed=1)
        return {name: value for name, value in os.environ.items() if value and name not in (*given, *_SHELLS_OWN)}

    @functools.cached_property
    def ignored(self) -> list[str]:
        """Files and folders of the checkout that no copy has, from the top of the repository."""
        terms, checkout = self._terms, self._work_copies.checkout
        ours = [self._work_copies.folder, *map(Path, terms.unseen)]
        paths = (path for path in checkout.ignored if not any(f.is_relative_to(checkout.top / path) for f in ours))
        return [path.rstrip("/") for path in paths if not self._is_included(path)]

    def _is_included(self, path: str) -> bool:
        included, top = self._terms.included, self._work_copies.checkout.top
        if not path.endswith("/"):
            return path in included
        return all(str(file.relative_to(top)) in included for file in (top / path).rglob("*") if file.is_file())

    def named_in_message(self, message: str) -> list[str]:
        needs = self._variables(re.findall(r"\w+", message)) + self._files(_PATH_IN_PROSE.findall(message))
        if self._work_copies.isolation is Isolation.SANDBOX:
            if self._contract.network == "none" and _ABOUT_NETWORK.search(message):
                needs.append("set `network: host`")
            if "docker" in message.lower() and _DOCKER.exists() and str(_DOCKER) not in self._contract.sandbox.write:
                needs.append(f"add {_DOCKER} to `sandbox.write`")
        return needs

    def named_in_code(self, code: str) -> list[str]:
        return self.variables_in_code(code) + self._files(_QUOTED.findall(code))

    def variables_in_code(self, code: str) -> list[str]:
        return self._variables(["".join(groups) for groups in _VARIABLE_IN_CODE.findall(code)])

    def stood_in_for(self, code: str) -> list[str]:
        """Of the variables that the code names, those whose real value not even `run_as_the_user` gives."""
        given = _harmless(self.variables)
        names = ("".join(groups) for groups in _VARIABLE_IN_CODE.findall(code))
        return self._variables([name for name in names if given.get(name) != self.variables.get(name)])

    def outside(self, words: list[str]) -> list[Path]:
        """The paths among the words that exist beyond the checkout, and that the sandbox is not told to show."""
        if self._work_copies.isolation is Isolation.NONE:
            return []
        top, rules = self._work_copies.checkout.top, self._contract.sandbox
        base = top / self._contract.root
        shown = [top, *((base / os.path.expanduser(path)).resolve() for path in (*rules.read, *rules.write))]  # noqa: PTH111
        shown += [Path("/", name) for name in _EVERYWHERE]
        paths = (os.path.expanduser(word) for word in set(words) if word.startswith(("/", "~/", "../")))  # noqa: PTH111
        found = {(base / path).resolve() for path in paths if os.path.exists(base / path)}  # noqa: PTH110
        too_wide = {*Path.home().parents, Path.home(), *top.parents, Path("/tmp"), Path("/var/tmp")}
        return sorted(path for path in found - too_wide if not any(map(path.is_relative_to, shown)))

    def _variables(self, words: list[str]) -> list[str]:
        return [f"add {name} to `env`" for name in sorted(self.variables.keys() & words)]

    def _files(self, words: list[str]) -> list[str]:
        parts = {part for word in words for part in word.split("/")}
        inside = [path for path in below(self._contract.root, self.ignored) if path.rpartition("/")[2] in parts]
        return [
            *(f"add {path} to `include`" for path in inside),
            *(f"add {path} to `sandbox.read`" for path in self.outside(words)),
        ]


def runs_for_user(
    work_copies: WorkCopies, files: FrozenFiles, runner: Runner, frozen: FrozenContract, first: Outcome
) -> dict[str, bool]:
    """For tests that the baseline skipped or never listed: would the user see it run? Left out if no run can tell."""
    if work_copies.isolation is Isolation.NONE:
        return {}
    withheld = Withheld(work_copies, frozen.terms)
    skipped = [test for test in first.tests if test.status is Status.SKIPPED]
    sources = files.read(files.protected)
    code = b"\n".join(sources.values()).decode(errors="replace")
    if not skipped and not withheld.variables_in_code(code):
        return {}
    now = {test.case: test for test in run_as_the_user(withheld, runner, frozen, code, skipped).tests}
    found = {test.case: False for test in skipped if _skips_regardless(test, now.get(test.case))}
    ignored = tuple(withheld.ignored)
    for case, test in now.items():
        if test.status is Status.SKIPPED or is_unloaded(case) or case in frozen.flaky:
            continue
        before = frozen.statuses.get(case) or frozen.statuses.get(unloaded_id(container_of(case)))
        in_ignored_file = within(frozen.contract.root, case).startswith(ignored)
        unlisted = not frozen.is_frozen_test(case, test.family) and not in_ignored_file
        if before is Status.SKIPPED or unlisted:
            found[case] = True
    return found


def run_as_the_user(
    withheld: Withheld, runner: Runner, frozen: FrozenContract, code: str, tests: Sequence[Result]
) -> Outcome:
    """The user's own frozen code once more, with what the checks lack, and the paths that `code` and `tests` name.

    So that it can reach no account and no service, this needs the sandbox, and has no network, nothing to write to but
    its copy, and stand-ins for keys and addresses. Nothing of the run may be kept but the ids.
    """
    words = [*_QUOTED.findall(code), *(word for test in tests for word in _PATH_IN_PROSE.findall(test.message))]
    extra = ExtraAccess(_harmless(withheld.variables), [*_paths_to_show(withheld, words)])
    outcome = runner.run(Scenario(frozen.terms.snapshot, frozen.test_checks, seed=1, extra=extra))
    return ids.under_old_ids(outcome, ids.replacements(outcome, frozen.volatile, frozen.statuses))


def _skips_regardless(before: Result, now: Result | None) -> bool:
    """A test that looks for a service finds none in that run either, which says nothing of the user's runs."""
    if not now or now.status is not Status.SKIPPED:
        return False
    return ids.shape(now.message) == ids.shape(before.message) and not _ABOUT_SERVICE.search(now.message)


def _harmless(variables: Mapping[str, str]) -> dict[str, str]:
    def stand_in(name: str, value: str) -> str:
        if "://" in value:
            return f"{value.partition('://')[0]}://localhost/stand-in"
        return "stand-in" if secrets_in({name: value}) or _is_live(value) else value

    return {name: stand_in(name, value) for name, value in variables.items()}


def _is_live(path: str) -> bool:
    """A socket, or a folder of them, leads out of a sandbox that has no network."""
    return any(folder in path for folder in _LIVE) or (os.path.exists(path) and Path(path).is_socket())  # noqa: PTH110


def _paths_to_show(withheld: Withheld, words: list[str]) -> Iterator[Path]:
    parts = {part for word in words for part in word.split("/")}
    named = [path for path in withheld.ignored if path.rpartition("/")[2] in parts]
    others = [path for path in withheld.ignored if path.rpartition("/")[2] not in parts and not _OUTPUT.search(path)]
    yield from (withheld.top / path for path in (*named, *others)[:_MOST_PATHS])
    around = [str(path) for at in (Path.home(), withheld.top.parent) for path in at.glob("*") if path.name in parts]
    yield from (path for path in withheld.outside([*words, *around])[:_MOST_PATHS] if not _is_live(f"{path}/"))
