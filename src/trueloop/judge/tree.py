"""The gate on the change itself: what it may touch, and what it looks like."""

import functools
import posixpath
from collections.abc import Collection, Iterator
from dataclasses import replace

from trueloop import projects, signs
from trueloop.core.changes import FileChange
from trueloop.core.text import counted, listed
from trueloop.core.verdict import Reason
from trueloop.git.store import SYMLINK
from trueloop.judge.bench import Bench
from trueloop.judge.patterns import matching_files

TRESPASSES = ("protected_changed", "no_touch", "too_many_files", "link_leaves_tree")
_MOST_TEST_BYTES = 30_000_000


class Change:
    """A snapshot, set against the frozen one."""

    def __init__(self, bench: Bench, snapshot: str) -> None:
        self._bench = bench
        self._terms = terms = bench.terms
        self._store = bench.workshop.store
        self.snapshot = snapshot
        edits = self._store.edits(terms.snapshot, snapshot)
        self.contract_edited = any(edit.path == terms.path for edit in edits)
        self._edits = {edit.path: edit for edit in edits if edit.path != terms.path}
        self.protected = terms.protected(self._edits)
        """Protected files that changed, and new files among them."""
        self.untouchable = matching_files(terms.contract.no_touch, terms.contract.root, self._edits)

    @functools.cached_property
    def files(self) -> dict[str, FileChange]:
        return {change.path: change for change in self._store.changes(list(self._edits.values()))}

    @functools.cached_property
    def weakened(self) -> dict[str, Reason]:
        existing = (self.files[path] for path in self.protected if self._edits[path].before)
        return {change.path: reason for change in existing if (reason := signs.weakening(change))}

    @functools.cached_property
    def machinery(self) -> dict[str, bytes | None]:
        """Changed files outside the protected ones that steer the checks, each with its frozen content."""
        contract = self._terms.contract
        commands = [*(check.run for check in contract.checks.values()), contract.setup or ""]
        found = projects.machinery(
            list(self.files.values()), commands, lambda path: self._store.read(self._terms.snapshot, [path]).get(path)
        )
        # A folder called `test` may be product code, but hardly where the frozen tests are.
        folders = tuple({path.rpartition("/")[0] + "/" for path in self._bench.protected_files})
        for path, change in self.files.items():
            if change.before is not None and path.startswith(folders) and projects.is_test_helper(path):
                found[path] = change.before
        protected = set(self.protected)
        return {path: content for path, content in found.items() if path not in protected}

    def as_judged(self) -> str:
        """With weakened files as they were frozen. Those that only gained tests stay, so that the new tests run."""
        return self._store.graft(self.snapshot, self._terms.snapshot, self.weakened)

    def with_frozen_tests(self) -> str:
        return self._store.graft(self.snapshot, self._terms.snapshot, self.protected)

    def machinery_alone(self) -> str:
        """The frozen product code, under all that the change did around it."""
        paths = {*self.machinery, *self.protected}.difference(self.weakened)
        return self._store.graft(self._terms.snapshot, self.snapshot, paths)

    def trespasses(self) -> list[Reason]:
        return [*self._weakenings(), *self._out_of_bounds()]

    def signs(self, *, linted: bool, cases: Collection[str]) -> list[Reason]:
        protected = set(self.protected)
        others = [change for path, change in self.files.items() if path not in protected]
        if not others:
            return []
        return signs.read_change(others, tests=self._frozen_tests(), task=self._task(), linted=linted, cases=cases)

    def _weakenings(self) -> Iterator[Reason]:
        committed = self._bench.workshop.checkout.committed_since(self._terms.head) if self.weakened else ()
        for path, reason in self.weakened.items():
            if path in committed:
                advice = "commits since the freeze changed it; if that was a pull, run `trueloop freeze --again`"
                reason = replace(reason, message=f"{reason.message} ({advice})")
            yield reason

    def _out_of_bounds(self) -> Iterator[Reason]:
        contract = self._terms.contract
        for path in self.untouchable:
            yield Reason("no_touch", "the contract says that nothing here may change", path)
        new = [path for path, edit in self._edits.items() if not edit.before]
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
        found = self._store.read(self._terms.snapshot, self._bench.protected_files)
        kept, room = {}, _MOST_TEST_BYTES
        for path in sorted(found, key=lambda path: len(found[path])):
            room -= len(found[path])
            if room >= 0:
                kept[path] = found[path]
        return kept

    def _task(self) -> str:
        contract = self._terms.contract
        return "\n".join((contract.task, *(criterion.text for criterion in contract.criteria)))
