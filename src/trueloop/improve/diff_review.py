"""The gates that need no case to be run. They read a proposal's diff, and the proposals before it."""

from collections.abc import Mapping, Sequence
from typing import Any

from trueloop.core.text import clip
from trueloop.core.values import as_text
from trueloop.evals.spec.improve import Layer
from trueloop.evals.spec.masking import replaced
from trueloop.evals.spec.version import SuiteVersion
from trueloop.evals.usecases.code_digests import alters_a_scorer
from trueloop.improve.bounds import Bounds, Lines, refuse_copies, refuse_secrets, words_of
from trueloop.improve.proposers import UNAPPLIED
from trueloop.improve.records import Candidate
from trueloop.improve.registry import Registry
from trueloop.improve.rejection import Rejected, RejectionCode
from trueloop.improve.sealing import SealedProject
from trueloop.improve.systems import Secrets
from trueloop.ledger import Ledger

_DIFF_BYTES = 200_000


class DiffReview:
    def __init__(
        self,
        ledger: Ledger,
        project: SealedProject,
        suite_version: SuiteVersion,
        bounds: Bounds,
        registry: Registry,
        train: Sequence[Mapping[str, Any]],
        secrets: Secrets,
    ) -> None:
        self._ledger, self._project, self._suite_version = ledger, project, suite_version
        self._bounds, self._registry, self._train, self._secrets = bounds, registry, train, secrets
        texts = (as_text(case.get(key)) for case in train for key in ("input", "expected", "family"))
        self._vocabulary = {word for text in texts for word in words_of(text)}

    def changed_lines(self, layer: Layer, parent: str, snapshot: str) -> Lines:
        """The lines that were added and removed, with secrets masked. Rejects a change that is out of bounds."""
        project = self._project
        edits = project.store.edits(parent, snapshot)
        self._bounds.check_places(layer, edits)
        changes = project.store.changes(edits)
        for change in changes:
            if alters_a_scorer(self._suite_version, project.suite_folder, project.top, change):
                raise Rejected(RejectionCode.BOUNDARY, f"it changes a scorer, or what one uses, in {change.path}")
        refuse_secrets(changes, self._secrets)
        lines = replaced(self._bounds.check_contents(changes), self._secrets)
        return {path: tuple(own) for path, own in lines.items()}

    def refuse_pointless(self, draft: Candidate) -> None:
        """Reject a proposal that did not apply, changes nothing, was made before, or only copies cases."""
        assert draft.attempt and draft.proposal
        if UNAPPLIED in draft.attempt.reply:
            why = draft.attempt.reply[UNAPPLIED]
            raise Rejected(RejectionCode.APPLICATION, clip(f"it does not apply: {why}", 1_000))
        if not draft.lines:
            raise Rejected(RejectionCode.ACTIVATION, "it changes no file, or only files that git ignores")
        self._registry.refuse_repeat(draft, self._vocabulary)
        refuse_copies(draft.lines, self._train)

    def store_diff(self, parent: str, snapshot: str) -> str:
        """Keep the diff in the ledger, with secrets masked. Returns the blob's digest."""
        diff = replaced(self._project.store.diff(parent, snapshot), self._secrets)
        return self._ledger.put_blob(clip(diff, _DIFF_BYTES).encode(errors="replace"))
