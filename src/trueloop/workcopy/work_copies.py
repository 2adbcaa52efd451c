"""One project as trueloop works on it: the user's checkout, our snapshots of it, and copies to run things in."""

import contextlib
import dataclasses
import functools
import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from trueloop.ledger import Busy, Home
from trueloop.workcopy.git import Checkout, Copy, History, ProjectSecrets, Store, committed, remove
from trueloop.workcopy.git.history import history_up_to
from trueloop.workcopy.sandbox import Access, RunDir, why_no_sandbox
from trueloop.workcopy.sandbox.spec import Isolation

_IDLE_SECONDS = 7 * 24 * 3600
_LONGEST_WAIT_SECONDS = 3600


class WorkCopies:
    """A project's files: the checkout, the store of its snapshots, and the copies and run dirs made from those."""

    def __init__(self, home: Home, checkout: Checkout, *, folder: Path | None = None) -> None:
        """The store and the copies lie in `folder`, which by default is the project's own within `home`."""
        self._home = home
        self._private_paths = home.private_paths  # This opens the ledger, so `gc` is kept out while we take snapshots.
        self.checkout = checkout
        self.project = str(checkout.top)
        self.folder = folder or home.project_folder(checkout.top)
        self.store = Store(self.folder / "store.git")
        self.secrets = ProjectSecrets(checkout.top, home.project_folder(checkout.top))

    @property
    def isolation(self) -> Isolation:
        return Isolation.NONE if why_no_sandbox() else Isolation.SANDBOX

    def snapshot(self) -> str:
        """Take a snapshot of the user's files as they are now, committed or not."""
        files = self.checkout.files()
        if self._home.path.is_relative_to(self.checkout.top):
            ours = f"{self._home.path.relative_to(self.checkout.top)}/"
            files = [name for name in files if not name.startswith(ours)]
        index = self.folder / "index"
        with self._home.claim(str(index), patience=600):
            return self.store.take(self.checkout.top, files, index)

    def snapshot_of(self, commit: str) -> str:
        """Take a snapshot of a commit of the user's repository."""
        return committed.snapshot_of(self.checkout, self.store, commit, self.snapshot())

    def history(self, commit: str, hidden: Mapping[str, bytes]) -> History | None:
        """The user's history up to the commit, less the hidden tests. It is kept, and swept, with the copies."""
        return history_up_to(self.checkout, self.store, commit, hidden, self.folder / "copies")

    @contextlib.contextmanager
    def copy(self, purpose: str, *, reuse: bool = False) -> Iterator[Copy]:
        """A copy that nobody else is using. One that is reused stays on disk, to spare writing it again."""
        with contextlib.ExitStack() as held:
            for number in itertools.count():
                place = self.folder / "copies" / f"{purpose}-{number}"
                with contextlib.suppress(Busy):
                    held.enter_context(self._home.claim(str(place), patience=0))
                    break
            if not reuse:
                remove(place)
                held.callback(remove, place)
            yield Copy(self.store, place)

    @contextlib.contextmanager
    def named_copy(self, name: str) -> Iterator[Copy]:
        """A copy that stays on disk, as it was left. It waits for whoever else is working on it."""
        place = self.folder / "copies" / name
        with self._home.claim(str(place), patience=_LONGEST_WAIT_SECONDS):
            yield Copy(self.store, place)

    def keep_newest(self, prefix: str, count: int) -> None:
        """Of the copies whose names begin so, remove all but those that were used last."""
        with contextlib.suppress(Busy, OSError):
            places = sorted(self.folder.glob(f"copies/{prefix}*"), key=lambda place: place.stat().st_mtime)
            for place in places[:-count]:
                with self._home.claim(str(place), patience=0):
                    remove(place)

    def run_dir(
        self,
        copy: Copy,
        *,
        root: str = ".",
        lent: Sequence[str] = (),
        access: Access | None = None,
        secrets: Sequence[str] | None = None,
    ) -> RunDir:
        """A run dir on `copy`, with an empty exchange folder and our state hidden. `secrets` replace the project's."""
        exchange = copy.place / "exchange"
        remove(exchange)
        exchange.mkdir(parents=True)
        access = access or Access()
        access = dataclasses.replace(
            access, read=(*access.read, *copy.borrowed), hide=(*access.hide, *self._private_paths, *self._git_folder)
        )
        secrets = tuple(self.secrets.all if secrets is None else secrets)
        return RunDir(copy.folder, self.checkout.top, exchange, self.isolation, root, tuple(lent), access, secrets)

    @functools.cached_property
    def _git_folder(self) -> list[Path]:
        return self.checkout.git_folder_elsewhere()

    def sweep(self) -> None:
        """Remove the copies, of any project, that nobody has used for a week."""
        for place in self._home.path.glob("projects/*/copies/*"):
            with contextlib.suppress(Busy, OSError), self._home.claim(str(place), patience=0):
                if time.time() - place.stat().st_mtime > _IDLE_SECONDS:
                    remove(place)
