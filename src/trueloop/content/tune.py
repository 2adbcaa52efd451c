"""Tuning a profile on labelled pages: a campaign of `improve` for its words and filters, then the support model."""

import asyncio
import contextlib
import itertools
import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from trueloop.agents.loop.budget import Worker
from trueloop.content import bench
from trueloop.core import stored
from trueloop.core.digests import digest
from trueloop.core.errors import BrokenEnvironment, InputError, NeedsPerson
from trueloop.core.text import counted
from trueloop.improve.campaign import CampaignRequest
from trueloop.improve.listener import CampaignListener
from trueloop.improve.proposers import FunctionProposer
from trueloop.improve.records import PROMOTED, WITH_A_CANDIDATE
from trueloop.improve.task import Task
from trueloop.improve.usecases import companions, promotion
from trueloop.improve.usecases.campaigns import start as start_campaign
from trueloop.ledger import Entry, Home
from trueloop.runtime.files import write_file
from trueloop.verifier import Verification, Verifier, mining
from trueloop.verifier.calibration import FEWEST, Trade, calibrate, groups_of
from trueloop.verifier.meaning import model
from trueloop.verifier.meaning.claims import Progress
from trueloop.verifier.measures import Accuracy, accuracy
from trueloop.verifier.planting import planted
from trueloop.verifier.profile import (
    LEARNED,
    PROMPTS,
    SETTINGS,
    SUPPORT,
    Learned,
    Support,
    learned_text,
    read_profile,
    starting_files,
    support_text,
)
from trueloop.verifier.samples import Sample

_SUITE = ".tuning.json"
_GROUPS_FOR_A_TEST = 24
_FEW_PASS = 0.25
_GOAL = (
    "This is the profile of a verifier that checks generated pages against their source. A case's expected value "
    f"lists the faults that people marked. Find more of them, with fewer false alarms. {LEARNED} takes aliases, "
    f"fields, rules and filters as {SETTINGS} shows them; {PROMPTS}/ holds the prompts of any model judges."
)


@dataclass(frozen=True)
class TuneRequest:
    recall: float
    agent: Worker | None = None
    limits: Mapping[str, float] = field(default_factory=dict)
    listener: CampaignListener = field(default_factory=CampaignListener)
    local_model: bool = False


@dataclass(frozen=True)
class Tuning:
    campaigns: list[Entry]
    """The built-in proposer's, and then the agent's."""
    threshold: float | None
    """None if the profile has no support model."""
    accuracy: Accuracy
    """Of the tuned profile, with its support model cross-validated."""
    warnings: list[str]
    trades: tuple[Trade, ...]
    planted: int
    """How many risky pages were made from the clean ones, for want of any."""


def tune(home: Home, samples: Sequence[Sample], folder: Path, request: TuneRequest) -> Tuning:
    if all(sample.labels for sample in samples):
        raise InputError("tuning needs clean pages, and all of these are risky")
    made = [] if any(sample.labels for sample in samples) else _planted(samples)
    with home.claim(f"the profile {folder.resolve()}"):
        return replace(_tune(home, [*samples, *made], folder, request), planted=len(made))


def _planted(samples: Sequence[Sample]) -> list[Sample]:
    made = planted(samples, Verifier())
    if not made:
        raise InputError("all of these pages are clean, and no fault could be planted in any; add some risky ones")
    return made


def _tune(home: Home, samples: Sequence[Sample], folder: Path, request: TuneRequest) -> Tuning:
    local_model = _loads_local_model(folder, samples, asked=request.local_model)
    _start_profile(folder, with_prompts=bool(request.agent))
    # The miner does not change what the judges are asked, so they are asked once and their findings replayed.
    recorded = _with_judges_recorded(folder, samples)
    campaigns = [_campaign(home, recorded, folder, request, FunctionProposer(_Miner(recorded), "miner"))]
    if request.agent:
        campaigns.append(_campaign(home, samples, folder, request, request.agent))
        if campaigns[-1].state == PROMOTED.name:
            recorded = _with_judges_recorded(folder, samples)
    request.listener.doing("fitting the support model")
    profile = read_profile(folder).with_local_model(local_model)
    fitted = calibrate(profile, recorded, request.recall, _counting_sentences(request.listener))
    _write_support(home, campaigns, folder, fitted.support)
    after = accuracy(fitted.held_out)
    threshold = fitted.support.threshold if fitted.support else None
    held_back = [
        f"the changes of {entry.id} were left out, since the test split does not clear them; see `trueloop show`"
        for entry in campaigns
        if entry.state in WITH_A_CANDIDATE
    ]
    warnings = [*held_back, *_warnings(after, request.recall)]
    if local_model and not fitted.support:
        warnings.append("these figures are with the local model, so give `check` --local-model too")
    return Tuning(campaigns, threshold, after, warnings, fitted.trades, planted=0)


def _counting_sentences(listener: CampaignListener) -> Progress:
    count = itertools.count(1)

    def one_more() -> None:
        read = next(count)
        if read % 100 == 0:
            listener.doing(f"fitting the support model: the local model has read {read} sentences")

    return one_more


def _write_support(home: Home, campaigns: Sequence[Entry], folder: Path, support: Support | None) -> None:
    """Write the support model. It is fitted to what the campaigns learned, so rolling one back takes it back too."""
    owners = [entry for entry in campaigns if entry.state == PROMOTED.name] or campaigns[-1:]
    changed = companions.write(
        home.ledger, owners, folder / SUPPORT, support_text(support).encode() if support else None
    )
    if changed and owners[-1].state not in WITH_A_CANDIDATE:  # A candidate that was left out is not promoted.
        home.ledger.set_state(owners[-1].id, PROMOTED.name)


def _loads_local_model(folder: Path, samples: Sequence[Sample], *, asked: bool) -> bool:
    """Whether to fit with the local model. A profile or a model that does not load is refused before any change."""
    settings = Verifier(folder if (folder / SETTINGS).exists() else None).profile.settings
    if not (asked or settings.local_model or settings.entailment):
        return False
    model.load(settings.entailment or model.name_for(samples[0].page), folder)
    return True


def _start_profile(folder: Path, *, with_prompts: bool) -> None:
    files = {name: text for name, text in starting_files().items() if with_prompts or name == SETTINGS}
    for name, text in {**files, LEARNED: learned_text(Learned())}.items():
        if not (folder / name).exists():
            write_file(folder / name, text.encode())


def _with_judges_recorded(folder: Path, samples: Sequence[Sample]) -> Sequence[Sample]:
    """The samples, each with the findings of the profile's judges added to `recorded`."""
    verifier = Verifier(folder)

    async def record() -> Sequence[Sample]:
        async with verifier.panel() as panel:
            if not panel:
                return samples
            judged = await asyncio.gather(*(panel.judge(verifier.read(s.page, s.source, s.id)) for s in samples))
        if failures := [failure for each in judged for failure in each.failures]:
            raise BrokenEnvironment(f"nothing can be learned from pages that were not verified: {failures[0]}")
        return [replace(s, recorded=(*s.recorded, *each.findings)) for s, each in zip(samples, judged, strict=True)]

    return asyncio.run(record())


class _Miner:
    """The built-in proposer. It reads aliases, names for fields and filters off the pages that are judged wrongly."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = {s.id: (s, group) for s, group in zip(samples, groups_of(samples), strict=True)}
        self._tried: list[str] = []

    def __call__(self, task: Task) -> dict[str, str] | None:
        verifier, pages = Verifier(task.folder), []
        for case in (case for case in task.cases if case["output"]):
            sample, group = self._samples[case["id"]]
            findings = stored.load(Verification, case["output"]).findings
            pages.append(
                mining.CheckedSample(
                    verifier.read(sample.page, sample.source, sample.id), findings, sample.labels, group
                )
            )
        idea = mining.next_idea(verifier.profile, pages, self._tried)
        if not idea:
            return None
        self._tried.append(idea.title)
        write_file(task.folder / LEARNED, learned_text(idea.learned).encode())
        validation = "It must gain on sources that it was not mined from, and hold the recall floor."
        said = {"pattern": idea.title, "expected": idea.expected, "risk": idea.risk, "validation": validation}
        return {**said, "layer": "verification"}


def _campaign(home: Home, samples: Sequence[Sample], folder: Path, request: TuneRequest, proposer: Worker) -> Entry:
    """Run a campaign on the profile and promote its result. The suite's file lies in the folder meanwhile."""
    groups = groups_of(samples)
    distinct = sorted(set(groups), key=digest)
    turns = ["train", "validation"] * 3 + ["train"] + ["test"] * (len(distinct) >= _GROUPS_FOR_A_TEST)
    splits = dict(zip(distinct, itertools.cycle(turns)))
    cases = [bench.case_of(s) | {"group": g, "split": splits[g]} for s, g in zip(samples, groups, strict=True)]
    block = {
        "goal": _GOAL,
        "editable": {"verification": [f"/{LEARNED}", f"/{PROMPTS}/*.md"]},
        "private": [f"/{SUPPORT}"],
        "max_lines": 400,
        # A page that is flagged for the wrong reason is not counted as caught.
        "guards": [{"name": "recall", "metric": "hit", "over": ["risky"], "at_least": request.recall}],
        "stop": {"rounds": 12},
    }
    with tempfile.TemporaryDirectory() as scratch:
        table, path = Path(scratch, "cases.jsonl"), folder / _SUITE
        write_file(table, "".join(json.dumps(case) + "\n" for case in cases).encode())
        suite = bench.settings_of("content", {"profile": ".", "judges": proposer is request.agent})
        write_file(path, json.dumps({**suite, "cases": str(table), "improve": block}).encode())
        asked = CampaignRequest(
            [proposer], request.limits, use_repository=False, retry_rejected=True, listener=request.listener
        )
        try:
            entry = start_campaign(home, path, asked)
            if entry.state in WITH_A_CANDIDATE:
                with contextlib.suppress(NeedsPerson):  # It stays out, and `tune` goes on without it and says so.
                    promotion.promote(home, entry)
        finally:
            path.unlink()
    return home.ledger.entry(entry.id)


def _warnings(after: Accuracy, recall: float) -> list[str]:
    warnings = []
    if min(after.risky, after.clean) < FEWEST:
        warnings.append(f"a support model needs at least {FEWEST} risky and {FEWEST} clean pages, so none was fitted")
    elif (1 - recall) * (after.risky + 1) < 1 - 1e-9:
        warnings.append(f"{counted(after.risky, 'risky page')} are too few to promise a recall of {recall:.1%}")
    if after.recall is not None and after.recall < recall:
        warnings.append(f"recall is {after.recall:.1%}, short of the {recall:.1%} that was asked for")
    if after.pass_rate is not None and after.pass_rate < _FEW_PASS:
        warnings.append(f"nearly every page is flagged: {after.pass_rate:.1%} of clean ones pass; lower --recall")
    return warnings
