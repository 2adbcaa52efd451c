"""A snapshot set against the frozen one: what it touches, and the mixes of the two that experiments run."""

import copy
import functools
import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from trueloop.contracts import detectors, edits
from trueloop.contracts.detectors.detector import Product
from trueloop.contracts.detectors.places import is_surely_test, is_test, is_tooling
from trueloop.contracts.detectors.syntax import grammar_of
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.frozen_files import FrozenFiles
from trueloop.core.changes import FileChange
from trueloop.core.patterns import matching_files, within
from trueloop.core.results import SEPARATOR, container_of
from trueloop.core.text import counted, listed
from trueloop.core.verdict import Reason
from trueloop.ecosystems.harness import harness_changes
from trueloop.ecosystems.layout import is_test_helper
from trueloop.workcopy.git.store import SYMLINK, Edit
from trueloop.workcopy.work_copies import WorkCopies

_MOST_TEST_BYTES = 30_000_000
_SNAPSHOTS = (".snap", ".ambr", ".golden")


class Change:
    """A snapshot set against the frozen one.

    Its files are of three kinds: protected ones, the harness, and product code. `cases` are the ids of the frozen
    tests, given only where the work may edit them.
    """

    def __init__(
        self, work_copies: WorkCopies, frozen_files: FrozenFiles, snapshot: str, cases: Collection[str] | None = None
    ) -> None:
        self._cases = cases
        terms = frozen_files.terms
        self._frozen_files = frozen_files
        self._terms = terms
        self._store = work_copies.store
        self._checkout = work_copies.checkout
        self.snapshot = snapshot
        since_freeze = self._store.edits(terms.snapshot, snapshot)
        self.contract_edits = [edit for edit in since_freeze if edit.path == terms.path]
        self._edits = {edit.path: edit for edit in since_freeze if edit.path not in terms.paperwork}
        since = self._store.edits(terms.start, snapshot) if terms.start else []
        self._since_start = {edit.path: edit for edit in since if edit.path not in terms.paperwork}
        self._own = self._since_start if terms.after_others else self._edits
        self.protected = terms.protected(self._edits)
        """Protected files that changed, and new files among them."""
        self.untouchable = matching_files(terms.contract.no_touch, terms.contract.root, self._own)

    @functools.cached_property
    def files(self) -> dict[str, FileChange]:
        return self._read(self._edits.values())

    @property
    def weakened(self) -> dict[str, Reason]:
        """Protected files that changed in a way that is not allowed."""
        found = self._weaker_than_at_start | self._weaker_than_frozen
        return {path: reason for path, reason in found.items() if path not in self.edited}

    @functools.cached_property
    def edited(self) -> list[str]:
        """The files in which it does more to existing tests than add to them, where it may."""
        if self._cases is None:
            return []
        protected = self._weaker_than_at_start | self._weaker_than_frozen
        holders = {within(self._terms.contract.root, container_of(case)) for case in self._cases}
        tests = (path for path in protected if is_test(path) or path in holders or path.endswith(_SNAPSHOTS))
        return sorted({*tests, *self.edited_inline})

    @functools.cached_property
    def edited_inline(self) -> list[str]:
        """Those of them that are product files. An example in documentation counts if a check runs it."""
        if self._cases is None:
            return []
        named = [case for case in self._cases if SEPARATOR in case]  # Lint has an id too, and runs no example.
        cases = edits.Cases(named or self._cases, ())
        product = (file for path, file in self.files.items() if path not in self.protected and not is_test(path))
        return [file.path for file in product if any(map(cases.of, edits.edited_inline_parts(file)))]

    @functools.cached_property
    def of_the_tests(self) -> list[str]:
        """Its files that are no product code."""
        new_tests = (path for path, edit in self._edits.items() if not edit.before and is_surely_test(path))
        return sorted({*self.protected, *self.harness, *new_tests})

    def product_among(self, paths: Iterable[str]) -> list[str]:
        """The product's source files, changed or not."""
        sources = list(filter(grammar_of, paths))
        others = {*self._terms.protected(sources), *self.of_the_tests}
        return [path for path in sources if not (path in others or is_surely_test(path) or is_tooling(path))]

    def product_in(self, snapshot: str) -> Product:
        """For its own snapshot, or the frozen one."""

        def files_with(words: Collection[str]) -> dict[str, bytes]:
            holding = self._store.holding(snapshot, "\n".join(words)) if words else ()
            return self._store.read(snapshot, self.product_among(holding))

        return Product(functools.cache(lambda: self.product_among(self._store.files(snapshot))), files_with)

    @functools.cached_property
    def edits_of_tests(self) -> edits.Reading:
        """With the test files that are new or only gained, since a test may have moved there."""
        since = self._read(self._since_start.values()) if self._terms.start else self.files
        paths = {*self.edited, *filter(is_test, self.of_the_tests)}
        changes = [file for path, file in since.items() if path in paths]
        suite = self._store.read(self.snapshot, filter(is_test, self._store.files(self.snapshot)))
        return edits.read_edits(changes, suite, self.edited_inline)

    @property
    def gained(self) -> list[str]:
        """Protected files that changed, and are no weaker for it."""
        lost = {*self.weakened, *self.edited}
        return [path for path in self.protected if self.files[path].before and path not in lost]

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
        """The snapshot with weakened files as they were. Those that only gained tests stay, so the new tests run.

        Where it edits tests, nothing of the work's tests stays: a test that moved would be there twice.
        """
        if self.edited:
            return self._store.graft(self._with_old_tests, self._terms.start, self._weaker_than_at_start)
        restored = self._store.graft(self.snapshot, self._terms.start, self._weaker_than_at_start)
        return self._store.graft(restored, self._terms.snapshot, self._weaker_than_frozen)

    @functools.cached_property
    def with_frozen_tests(self) -> str:
        """The snapshot with all protected files as frozen, but for skips that the work took off.

        A strict expected failure would fail for having been fixed.
        """
        if self.edited:
            return self._with_old_tests
        return self._unskipped(self._store.graft(self.snapshot, self._terms.snapshot, self.protected))

    @functools.cached_property
    def tests_on_old_code(self) -> str:
        """The frozen product code, with all the work's tests and their harness."""
        mixed = self._store.graft(self._terms.snapshot, self.snapshot, self.of_the_tests)
        inline = (self.files[path] for path in self.edited_inline)
        sources = {file.path: edits.with_tests_of(file.path, file.before, file.after) for file in inline}
        return self._with(mixed, sources)

    def with_its_own_tests(self) -> "Change":
        """The change as it is once a person has accepted its edits of the tests."""
        accepted = copy.copy(self)
        accepted.as_judged = accepted.with_frozen_tests = self.snapshot
        return accepted

    @functools.cached_property
    def _with_old_tests(self) -> str:
        mixed = self._store.graft(self.snapshot, self._terms.snapshot, self.of_the_tests)
        settings = {path: text for path, text in self.harness.items() if text != self.files[path].before}
        inline = (self.files[path] for path in self.edited_inline)
        sources = {file.path: edits.with_tests_of(file.path, file.after, file.before) for file in inline}
        return self._unskipped(self._with(mixed, settings | sources))

    def _unskipped(self, frozen: str) -> str:
        unskipped = {path: detectors.unskipped(self.files[path]) for path in self.protected}
        return self._with(frozen, unskipped)

    def _with(self, snapshot: str, files: Mapping[str, bytes | None]) -> str:
        present = {path: content for path, content in files.items() if content}
        return self._store.write(snapshot, present) if present else snapshot

    def harness_alone(self, renumbered: Collection[str]) -> str:
        """The frozen product code with the change's harness and tests, but for files whose ids have moved."""
        paths = {*self.harness, *self.protected}.difference(self.weakened, self.edited, renumbered)
        return self._store.graft(self._terms.snapshot, self.snapshot, paths)

    def is_empty(self, since: str) -> bool:
        """Whether the files are as they were in that snapshot. An edit to the contract is no work on its task."""
        return all(edit.path in self._terms.paperwork for edit in self._store.edits(since, self.snapshot))

    def file_in(self, snapshot: str, name: str) -> bytes:
        """The file that a test's id names, from the contract's root. It is empty if there is none."""
        path = within(self._terms.contract.root, name)
        return self._store.read(snapshot, [path]).get(path, b"")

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
            tests = self.frozen_tests
            found += detectors.read_change(unprotected, tests=tests, task=self.task, linted=bool(lint), cases=cases)
        red = frozen.red
        if not lint.isdisjoint(red):
            found += detectors.new_suppressions([own[path] for path in own if path in protected and own[path].before])
        for path, change in self.files.items():
            if path not in protected:
                found += detectors.edited_doctests(change, red)
        return [r for r in found if not (r.code == "inline_test_changed" and r.path in self.edited_inline)]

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

    def _read(self, files: Iterable[Edit]) -> dict[str, FileChange]:
        return {change.path: change for change in self._store.changes(list(files))}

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

    @functools.cached_property
    def frozen_tests(self) -> dict[str, bytes]:
        """Source before data, up to a bound that only large fixtures reach."""
        found = self._frozen_files.read(self._frozen_files.protected)
        kept, left = {}, _MOST_TEST_BYTES
        for path in sorted(found, key=lambda path: len(found[path])):
            left -= len(found[path])
            if left >= 0:
                kept[path] = found[path]
        return kept

    @property
    def task(self) -> str:
        contract = self._terms.contract
        return "\n".join((contract.task, *(criterion.text for criterion in contract.criteria)))


def _weakenings_in(changes: Iterable[FileChange]) -> dict[str, Reason]:
    found = {change.path: detectors.weakening(change) for change in changes}
    return {path: reason for path, reason in found.items() if reason}
