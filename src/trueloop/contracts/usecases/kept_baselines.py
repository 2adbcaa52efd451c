"""The baseline of a pull request's base, kept from one check to the next while nothing changes that could change it."""

import dataclasses
import hashlib
import importlib.metadata
import os
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from trueloop.contracts.gate import ContractTerms, FrozenContract, Judged, environment
from trueloop.contracts.gate.judge import runner_for
from trueloop.contracts.gate.records import BASELINE, KEPT_BASELINE, KeptBaseline
from trueloop.contracts.usecases import freeze
from trueloop.core import stored
from trueloop.core.digests import canonical_json
from trueloop.core.verdict import Verdict
from trueloop.experiments import checks
from trueloop.experiments.scenario import Scenario
from trueloop.ledger import Home
from trueloop.runtime import process
from trueloop.workcopy.git.history import refs_up_to
from trueloop.workcopy.sandbox import reach
from trueloop.workcopy.work_copies import WorkCopies

# No key can hold the date, or what the network answers.
_KEPT_FOR = timedelta(hours=12)
_SEARCHED = 10
_PACKAGES_BESIDE_PROGRAMS = ("lib*/python*/*-packages", "lib/node_modules")


def baseline_of(
    home: Home, work_copies: WorkCopies, subject: str, terms: ContractTerms, *, again: bool = False
) -> tuple[FrozenContract, bool]:
    """The baseline, and whether it is one that was kept. `again` measures it in any case."""
    ledger = home.ledger
    entries = ledger.entries(kind=BASELINE.name, project=work_copies.project, subject=subject, limit=_SEARCHED)
    recent = [entry for entry in entries if not again and datetime.now(UTC) - entry.started < _KEPT_FOR]
    key = _key(home, work_copies, terms)
    for kept in (kept for entry in recent for kept in ledger.read(entry.id, KEPT_BASELINE)):
        if kept.key == key:
            return dataclasses.replace(kept.frozen, terms=terms), True
    frozen = freeze.measure(home, work_copies, subject, terms).frozen
    # A test that was red in an outage must not go on being excused as red on the base.
    if not environment.symptoms(ledger.results(frozen.baseline)):
        ledger.write(frozen.baseline, KEPT_BASELINE, KeptBaseline(key, frozen))
    return frozen, False


def has_recovered(home: Home, work_copies: WorkCopies, kept: FrozenContract, judged: Judged) -> bool:
    """Whether a test that the verdict excuses as red on the base passes there by now. The base is run to see."""
    excused = [result for result in judged.results if result.case in kept.red_on_base and not result.passed]
    if not excused or judged.judgement.verdict is Verdict.NOT_DONE:
        return False
    scenario = Scenario(kept.terms.snapshot, tuple({result.family for result in excused}))
    now = runner_for(home.ledger, work_copies, kept.terms).run(scenario)
    return any(result.case in now.green for result in excused)


def _key(home: Home, work_copies: WorkCopies, terms: ContractTerms) -> str:
    """A digest of the contract, the base, and all of this machine that the checks get or that skips depend on."""
    contract, checkout = terms.contract, work_copies.checkout
    env = checks.environment(contract.env, seed=1)
    start = checkout.top / contract.root
    granted = [start / Path(name).expanduser() for name in contract.sandbox.read]
    commands = [contract.setup or "", *(check.run for check in contract.checks.values())]
    reached = reach.needed(process.shell("\n".join(commands)), env, start, Path.home(), ())
    # The project's own files are in the snapshot, or among the dependencies.
    files = [path for path in reached if path.is_file() and not path.is_relative_to(checkout.top)]
    parts = [
        importlib.metadata.version("trueloop"),
        work_copies.isolation,
        stored.dump(terms),
        refs_up_to(checkout, terms.history_at),
        checkout.is_shallow(),
        env,
        sorted(os.environ),
        runner_for(home.ledger, work_copies, terms).dependency_stamp(),
        _stamps([*files, *_installed(env.get("PATH", "")), *work_copies.secrets.dotenvs]),
        _stamps(path for place in granted for path in (place, *place.rglob("*"))),
    ]
    return hashlib.sha256(canonical_json(parts).encode()).hexdigest()


def _installed(search_path: str) -> Iterator[Path]:
    """Places that change whenever a program or a package is installed outside the project."""
    yield Path("/var/lib/dpkg/status")
    for folder in map(Path, filter(None, search_path.split(os.pathsep))):
        yield folder
        for packages in (found for pattern in _PACKAGES_BESIDE_PROGRAMS for found in folder.parent.glob(pattern)):
            yield from (path for path in packages.glob("*") if path.suffix in (".pth", ".py", ".dist-info"))
            yield from packages.glob("*/package.json")


def _stamps(paths: Iterable[Path]) -> dict[str, tuple[int, int]]:
    found = {str(path): path.stat() for path in paths if os.access(path, os.F_OK)}
    return {path: (about.st_size, about.st_mtime_ns) for path, about in found.items()}
