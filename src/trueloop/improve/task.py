"""The task that a proposer which is a Python function is called with. Its shape is documented, and must stay."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from trueloop.core import stored
from trueloop.core.values import as_json
from trueloop.evals.spec.improve import Layer
from trueloop.improve.diagnosis import CaseTrial
from trueloop.improve.registry import PastProposal
from trueloop.improve.rejection import RejectionCode
from trueloop.runtime.files import write_file

SOURCE = "source"
"""A key of the reply, by which a proposer can know its own proposal again."""
CASES = "cases.jsonl"
"""In the exchange folder: every train case with the parent's result, one a line, for an agent to read."""
_FILE = "task.json"
_UNSET: Mapping[str, object] = {"input": None, "expected": None, "vars": {}, "family": "", "weight": 1.0}


@dataclass(frozen=True)
class Task:
    """A function edits the files in `folder`, and returns its proposal."""

    folder: Path
    """The suite's folder, in a copy of the parent."""
    round: int
    brief: str
    campaign: str
    editable: Mapping[str, Sequence[str]]
    """The files that exist and may be changed, by layer, relative to `folder`."""
    cases: Sequence[Mapping[str, Any]]
    """Train cases, each with the parent's `status`, `score`, `output`, `evidence` and `metrics`."""
    proposals: Sequence[Mapping[str, Any]]
    """The suite's earlier proposals, each with the keys of `ProposalSummary`."""

    @classmethod
    def read(cls, exchange: Path, folder: Path, number: int, brief: str) -> "Task":
        """From the facts that `TaskFacts.write` put in the exchange folder."""
        return cls(folder, number, brief, **json.loads((exchange / _FILE).read_bytes()))


@dataclass(frozen=True, kw_only=True)
class ProposalSummary:
    """An earlier proposal, and the verdict on it."""

    campaign: str
    name: str
    pattern: str
    layer: Layer | None
    verdict: Literal["accepted", "rejected"]
    reason: RejectionCode | None
    message: str
    rolled_back: str | None
    """If a person took it back after release: why."""
    source: Any
    """What its proposer replied under this key, such as the name of a patch file."""

    @classmethod
    def of(cls, record: PastProposal) -> "ProposalSummary":
        candidate = record.candidate
        return cls(
            campaign=record.campaign,
            name=candidate.name,
            pattern=candidate.title,
            layer=candidate.proposal.layer if candidate.proposal else None,
            verdict="accepted" if candidate.accepted else "rejected",
            reason=candidate.reason,
            message=candidate.message,
            rolled_back=record.rolled_back,
            source=candidate.attempt.reply.get(SOURCE) if candidate.attempt else None,
        )


@dataclass(frozen=True)
class TaskFacts:
    """The part of a task that is the same for every proposer of a round. It reaches them as a file."""

    campaign: str
    editable: Mapping[Layer, Sequence[str]]
    trials: Sequence[CaseTrial]
    proposals: Sequence[PastProposal]

    def write(self, exchange: Path, without_keys: Callable[[str], str]) -> None:
        lines = (as_json(_case_in_full(trial)) + "\n" for trial in self.trials)
        write_file(exchange / CASES, without_keys("".join(lines)).encode(errors="replace"))
        facts = {
            "campaign": self.campaign,
            "editable": self.editable,
            "cases": [_case_with_result(trial) for trial in self.trials],
            "proposals": [stored.dump(ProposalSummary.of(record)) for record in self.proposals],
        }
        write_file(exchange / _FILE, json.dumps(facts).encode())


def _case_in_full(trial: CaseTrial) -> dict[str, Any]:
    """With the steps of its trace, and without the columns that only repeat a part of its input."""
    case, given = _case_with_result(trial), trial.case.get("input")
    repeated = list(given.values()) if isinstance(given, dict) else [given]
    others = {name: value for name, value in case["vars"].items() if value not in repeated}
    return {"id": case["id"], **case, "vars": others, "trace": [stored.dump(step) for step in trial.steps]}


def _case_with_result(trial: CaseTrial) -> dict[str, Any]:
    """The user's case as they wrote it, and how the parent did on it."""
    result = trial.result
    return {
        **_UNSET,
        **{key: value for key, value in trial.case.items() if key != "score"},
        "status": result.status.value,
        "score": result.score,
        "output": result.output,
        "evidence": [stored.dump(each) for each in result.evidence],
        "metrics": dict(trial.trace.metrics),
    }
