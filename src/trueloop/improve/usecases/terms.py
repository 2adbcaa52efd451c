"""What a campaign of improvement begins from: a suite that can be improved, its splits, and a sealed snapshot."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from trueloop.core.digests import digest
from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.evals.spec import nunjucks
from trueloop.evals.spec.cases import COLUMNS
from trueloop.evals.spec.improve import Improve
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.targets import PORT
from trueloop.evals.spec.version import Cases, SuiteVersion
from trueloop.evals.targets.shaping import template_in
from trueloop.evals.usecases import baselines, code_digests, stored_suites
from trueloop.improve import sealing, splits
from trueloop.improve.bounds import Bounds, matching
from trueloop.improve.records import CAMPAIGN, TERMS, CampaignTerms
from trueloop.ledger import Home, Ledger
from trueloop.runtime.tables import heading
from trueloop.workcopy.folders import snapshot_of_folder
from trueloop.workcopy.git import Checkout
from trueloop.workcopy.sandbox import why_no_sandbox
from trueloop.workcopy.work_copies import WorkCopies

_A_COPY = 0.5


def spec_of(suite: Suite, name: str) -> Improve:
    """The suite's `improve` block. Refuses a suite on which a candidate could not be told from its parent."""
    target, spec = suite.target, suite.improve
    if not spec:
        raise InputError(
            f"{name}: has no `improve` block; add one, such as `improve: {{editable: {{context: [prompt.md]}}}}`"
        )
    if target.recorded:
        raise InputError(f"{name}: its outputs are recorded, so no change could alter them")
    address = next((each.url for each in (target.http, target.browser, target.mcp) if each and each.url), None)
    if address and not (suite.dev and suite.dev.start and PORT in address):
        raise InputError(
            f"{name}: each candidate has to be started from its own files; add `dev.start`, and use {PORT} in the url"
        )
    named = [key for key, variation in spec.settings.items() if variation.model]
    if named and not target.model:
        raise InputError(f"{name}: improve.settings.{named[0]}.model needs a model target; use `env` for others")
    why = why_no_sandbox() if spec.sandbox.required else None
    if why:
        raise InputError(f"{name}: improve.sandbox.required is set, and {why}")
    return spec


def with_splits(ledger: Ledger, path: Path, suite_version: SuiteVersion) -> SuiteVersion:
    """The suite with a split for every case. A case keeps the split that an earlier campaign gave it."""
    project, subject = stored_suites.place_of(path)
    earlier: dict[str, str] = {}
    for entry in reversed(ledger.entries(kind=CAMPAIGN.name, project=project, subject=subject)):
        if terms := ledger.read_last(entry.id, TERMS):
            earlier.update(terms.splits)
    documents = [suite_version.cases.document(name) for name in suite_version.cases]
    dealt = splits.deal(documents, earlier)
    if not set(dealt.values()).intersection(splits.SEARCHED):
        raise InputError(f"{path.name}: has no train, validation or protected case to improve on")
    cases = Cases(suite_version.cases.masks, ({**case, "split": dealt[case["id"]]} for case in documents))
    return dataclasses.replace(suite_version, cases=cases, whole=(suite_version.version, suite_version.size))


def judging_files(path: Path, suite: Suite, suite_version: SuiteVersion) -> set[Path]:
    """The suite's file, its table of cases and its scorers' files."""
    folder = path.absolute().parent
    table = [folder / Path(suite.cases).expanduser()] if isinstance(suite.cases, str) else []
    scorers, _ = code_digests.scorer_files(suite_version.suite, suite_version.cases, folder)
    return {file.resolve() for file in (path, *table, *scorers)}


def seal(
    home: Home, campaign: str, path: Path, suite_version: SuiteVersion, hidden: set[Path], checkout: Checkout | None
) -> CampaignTerms:
    """Take a snapshot of the user's files, and give the campaign a copy of it without those that are withheld."""
    spec, folder = spec_of(suite_version.suite, path.name), path.absolute().parent.resolve()
    work_copies = WorkCopies(home, checkout or Checkout(folder))
    top, store = work_copies.checkout.top, work_copies.store
    root = str(folder.relative_to(top))
    whole = work_copies.snapshot() if checkout else snapshot_of_folder(home, store, top)
    files = store.files(whole)
    withheld = {str(file.relative_to(top)) for file in hidden if file.is_relative_to(top)}
    withheld |= matching(spec.private, root, files)
    editable = {
        name for own in Bounds(suite_version.suite, spec, root, withheld).editable(files).values() for name in own
    }
    documents = [suite_version.cases.document(name) for name in suite_version.cases]
    holders = sealing.holders(store, whole, (case for case in documents if case["split"] != "train"))
    copies = {name for name, share in holders.items() if share >= _A_COPY} - editable - withheld
    withheld |= copies
    # A baseline has every case and what is expected, however short its inputs are.
    withheld |= {name for name in store.holding(whole, baselines.MARK) if name not in editable}
    system = code_digests.system_files(suite_version.suite, folder)
    code = code_digests.text_of(system)
    included = {(folder / name).resolve() for name in spec.include}
    needed = sorted(name for name in copies if top / name in system | included or Path(name).name in code)
    start = store.without(whole, withheld)
    sealing.store_of(home, campaign).receive(store, start)
    dealt = {case["id"]: case["split"] for case in documents}
    written = spec.model_dump(mode="json")
    aims = filter(None, (written["objective"], written["contract"]))
    key = digest([suite_version.version, dealt, written["guards"], suite_version.settings["target"], *aims])
    leaks = tuple(_leaks(suite_version, folder, sorted(set(holders) - withheld)))
    origin = checkout.origin() if checkout else None
    return CampaignTerms(
        top=str(top),
        root=root,
        whole=whole,
        start=start,
        origin=origin,
        splits=dealt,
        key=key,
        withheld=tuple(sorted(withheld)),
        leaks=leaks,
        needed=tuple(needed),
        unseen_vars=_unseen_vars(suite_version, folder, code),
        objective=spec.objective,
    )


def _unseen_vars(suite_version: SuiteVersion, folder: Path, code: str) -> tuple[str, ...]:
    """The `vars` to keep from the system, as any may give an answer away. It keeps those that its `code` uses now."""
    names = {name for case in suite_version.cases for name in suite_version.cases.document(case).get("vars", ())}
    maker = suite_version.suite.target.input
    if maker:
        with contextlib.suppress(nunjucks.TemplateError):  # It is explained when the system starts.
            names -= nunjucks.names_in(template_in(maker.file, folder) if maker.file else maker.nunjucks)
    if code and not re.search(r"\.vars\b", code) and not (maker and maker.python):
        return tuple(sorted(names))
    scorers = (*suite_version.suite.score, *suite_version.cases.own_scorers.values())
    own, shared = code_digests.scorer_files(suite_version.suite, suite_version.cases, folder)
    scoring = code_digests.text_of(own | shared) + "".join(spec.key for spec in scorers)

    def named(name: str, text: str) -> bool:
        return bool(re.search(rf"""(?:["']|\{{ *(?:vars\.)?){re.escape(name)} *["'}}.\[]""", text))

    answers = (name for name in names if named(name, scoring) or heading(name) in COLUMNS["expected"])
    return tuple(sorted(name for name in answers if not named(name, code)))


def _leaks(suite_version: SuiteVersion, folder: Path, holders: list[str]) -> Iterator[str]:
    if holders:
        yield f"some held-out inputs also stand in {listed(holders)}; `improve.private` would withhold that"
    if shared := code_digests.scorer_files(suite_version.suite, suite_version.cases, folder)[1]:
        yield f"a scorer could be read, since the system also uses {listed(sorted(file.name for file in shared))}"
