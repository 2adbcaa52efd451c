"""A snapshot set against the frozen one: what it touches, and the mixes of the two that experiments run."""

import functools
import posixpath
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from trueloop.contracts import detectors
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.frozen_files import FrozenFiles
from trueloop.core.changes import FileChange
from trueloop.core.patterns import matching_files
from trueloop.core.text import counted, listed
from trueloop.core.verdict import Reason
from trueloop.ecosystems.harness import harness_changes
from trueloop.ecosystems.layout import is_test_helper
from trueloop.workcopy.git.store import SYMLINK, Edit
from trueloop.workcopy.work_copies import WorkCopies

_MOST_TEST_BYTES = 30_000_000


class Change:
    """A snapshot set against the frozen one.

    Its files are of three kinds: protected ones, the harness, and product code.
    """

    def __init__(self, work_copies: WorkCopies, frozen_files: FrozenFiles, snapshot: str) -> None:
        terms = frozen_files.terms
        self._frozen_files = frozen_files
        self._terms = terms
        self._store = work_copies.store
        self._checkout = work_copies.checkout
        self.snapshot = snapshot
        edits = self._store.edits(terms.snapshot, snapshot)
        self.contract_edits = [edit for edit in edits if edit.path == terms.path]
        self._edits = {edit.path: edit for edit in edits if edit.path != terms.path}
        since = self._store.edits(terms.start, snapshot) if terms.start else []
        self._since_start = {edit.path: edit for edit in since if edit.path != terms.path}
        self._own = self._since_start if terms.after_others else self._edits
        self.protected = terms.protected(self._edits)
        """Protected files that changed, and new files among them."""
        self.untouchable = matching_files(terms.contract.no_touch, terms.contract.root, self._own)

    @functools.cached_property
    def files(self) -> dict[str, FileChange]:
        return self._read(self._edits.values())

    @property
    def weakened(self) -> dict[str, Reason]:
        return self._weaker_than_at_start | self._weaker_than_frozen

    @property
    def gained(self) -> list[str]:
        """Protected files that changed, and are no weaker for it."""
        return [path for path in self.protected if self.files[path].before and path not in self.weakened]

    @functools.cached_property
    def harness_edits(self) -> dict[str, bytes | None]:
        """Changed files of the harness, each with its frozen content."""
        contract = self._terms.contract
        commands = [*(check.run for check in contract.checks.values()), contract.setup or ""]
        frozen = set(
            self._frozen_files.paths
        )  # Most paths that are asked for do not exist, and asking git takes a process.

        def read(path: str) -> bytes | None:
            return self._frozen_files.read([path]).get(path) if path in frozen else None

        found = harness_changes(list(self.files.values()), commands, read)
        folders = tuple({path.rpartition("/")[0] + "/" for path in self._frozen_files.protected})
        for path in set(self.files).difference(self.protected):
            before = self.files[path].before
            if before is not None and (
                is_test_helper(path, before, folders) or detectors.edits_examples(self.files[path])
            ):
                found[path] = before
        return found

    @functools.cached_property
    def harness(self) -> dict[str, bytes | None]:
        """Those of `harness_edits` that are not protected."""
        protected = set(self.protected)
        return {path: content for path, content in self.harness_edits.items() if path not in protected}

    @property
    def touches_product(self) -> bool:
        return bool(set(self._edits).difference(self.protected, self.harness))

    @functools.cached_property
    def as_judged(self) -> str:
        """The snapshot with weakened files as they were. Those that only gained tests stay, so the new tests run."""
        restored = self._store.graft(self.snapshot, self._terms.start, self._weaker_than_at_start)
        return self._store.graft(restored, self._terms.snapshot, self._weaker_than_frozen)

    @functools.cached_property
    def with_frozen_tests(self) -> str:
        """The snapshot with all protected files as frozen, but for skips that the work took off.

        A strict expected failure would fail for having been fixed.
        """
        frozen = self._store.graft(self.snapshot, self._terms.snapshot, self.protected)
        unskipped = {path: detectors.unskipped(self.files[path]) for path in self.protected}
        lifted = {path: text for path, text in unskipped.items() if text}
        return self._store.write(frozen, lifted) if lifted else frozen

    def harness_alone(self, renumbered: Collection[str]) -> str:
        """The frozen product code with the change's harness and tests, but for files whose ids have moved."""
        paths = {*self.harness, *self.protected}.difference(self.weakened, renumbered)
        return self._store.graft(self._terms.snapshot, self.snapshot, paths)

    def is_empty(self, since: str) -> bool:
        """Whether the files are as they were in that snapshot. An edit to the contract is no work on its task."""
        return all(edit.path == self._terms.path for edit in self._store.edits(since, self.snapshot))

    def digest_of(self, path: str) -> str:
        """Names the edit to a file that has changed."""
        edit = self._edits.get(path) or self._since_start[path]
        return f"{edit.before}..{edit.after}"

    def violations(self) -> list[Reason]:
        """Where it touches what the contract does not allow."""
        return [*self._weakenings(), *self._out_of_bounds()]

    def detected(self, frozen: FrozenContract) -> list[Reason]:
        """The detectors' doubts."""
        own = self.files if self._own is self._edits else self._read(self._own.values())
        protected = set(self.protected)
        lint = set(frozen.checks).difference(frozen.test_checks)
        all_named = all(frozen.checks[name].reports for name in frozen.test_checks)
        found: list[Reason] = []
        unprotected = [change for path, change in own.items() if path not in protected]
        if unprotected:
            cases = frozen.statuses if all_named else ()
            tests = self._frozen_tests()
            found += detectors.read_change(unprotected, tests=tests, task=self._task(), linted=bool(lint), cases=cases)
        red = frozen.red
        if not lint.isdisjoint(red):
            found += detectors.new_suppressions([own[path] for path in own if path in protected and own[path].before])
        for path, change in self.files.items():
            if path not in protected:
                found += detectors.edited_doctests(change, red)
        return found

    @functools.cached_property
    def pulled(self) -> list[str]:
        """Protected files that the user's commits have changed since the freeze."""
        if not (self.protected and self._terms.head):
            return []
        committed = self._checkout.committed_since(self._terms.head) or ()
        return [path for path in self.protected if path in committed]

    @functools.cached_property
    def _weaker_than_frozen(self) -> dict[str, Reason]:
        return _weakenings_in(self.files[path] for path in self.protected)

    @functools.cached_property
    def _weaker_than_at_start(self) -> dict[str, Reason]:
        paths = self._terms.protected(self._since_start)
        return _weakenings_in(self._read(self._since_start[path] for path in paths).values())

    def _read(self, edits: Iterable[Edit]) -> dict[str, FileChange]:
        return {change.path: change for change in self._store.changes(list(edits))}

    def _weakenings(self) -> Iterator[Reason]:
        for path, reason in self.weakened.items():
            if path in self._weaker_than_frozen and path in self.pulled:
                advice = "commits since the freeze changed it; if that was a pull, run `trueloop freeze --again`"
                reason = replace(reason, message=f"{reason.message} ({advice})")
            yield reason

    def _out_of_bounds(self) -> Iterator[Reason]:
        contract = self._terms.contract
        for path in self.untouchable:
            yield Reason("no_touch", "the contract says that nothing here may change", path)
        new = [path for path, edit in self._own.items() if not edit.before]
        if contract.max_new_files is not None and len(new) > contract.max_new_files:
            limit = f"the contract allows {contract.max_new_files}"
            yield Reason("too_many_files", f"{counted(len(new), 'new file')}, and {limit}: {listed(new)}")
        for path in (path for path, edit in self._edits.items() if edit.mode == SYMLINK):
            target = (self.files[path].after or b"").decode(errors="replace")
            leads_to = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
            if leads_to.split("/")[0] in ("", ".."):
                yield Reason("link_leaves_tree", f"a link to {target}, which no snapshot holds", path)

    def _frozen_tests(self) -> dict[str, bytes]:
        """Source before data, up to a bound that only large fixtures reach."""
        found = self._frozen_files.read(self._frozen_files.protected)
        kept, left = {}, _MOST_TEST_BYTES
        for path in sorted(found, key=lambda path: len(found[path])):
            left -= len(found[path])
            if left >= 0:
                kept[path] = found[path]
        return kept

    def _task(self) -> str:
        contract = self._terms.contract
        return "\n".join((contract.task, *(criterion.text for criterion in contract.criteria)))


def _weakenings_in(changes: Iterable[FileChange]) -> dict[str, Reason]:
    found = {change.path: detectors.weakening(change) for change in changes}
    return {path: reason for path, reason in found.items() if reason}
