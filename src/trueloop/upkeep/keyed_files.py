"""Files that hold keys stay out of an export. An import takes them from the project again, where it still has them."""

import functools
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from trueloop.contracts.gate.records import FROZEN_CONTRACT
from trueloop.core.errors import TrueloopError
from trueloop.core.secrets import is_word, keys_typed_in, secrets_in_settings, secrets_on
from trueloop.evals.spec.masking import replaced
from trueloop.ledger import Home
from trueloop.ledger.transfer import Row
from trueloop.workcopy.git import Checkout, ProjectSecrets, Store
from trueloop.workcopy.git.command import Git, GitError
from trueloop.workcopy.git.secrets import is_committed
from trueloop.workcopy.work_copies import WorkCopies

_BYTES_AT_ONCE = 50_000_000
_LARGEST_SETTINGS = 200_000


class KeyedFiles:
    def __init__(self, home: Home, versions: Iterable[Row]) -> None:
        self._home = home
        self._in_included: list[str] = []
        self.included: set[str] = set()
        """The ledger's blobs of included files that hold a secret."""
        for _, path, digest in _included(versions):
            content = home.ledger.blob(digest) if home.ledger.has_blob(digest) else b""
            if secrets := secrets_in_settings(path, content[:_LARGEST_SETTINGS]):
                self._in_included += secrets
                self.included.add(digest)

    def packs(self) -> Iterator[tuple[str, bytes]]:
        """A git pack of each project's snapshots without the files that hold keys, by the name of its folder."""
        tops = {self._home.project_folder(top): top for top in _projects(self._home)}
        for path in self._home.path.glob("projects/*/store.git"):
            store, top = Store(path), tops.get(path.parent, path.parent)
            objects = store.objects()
            blobs = {name: size for name, (kind, size) in objects.items() if kind == "blob"}
            secrets = [*ProjectSecrets(top, path.parent).all, *self._in_included]
            keyed = set(_holding_keys(store, blobs, secrets, _committed(top, blobs)))
            yield path.parent.name, store.pack_of(name for name in objects if name not in keyed)


def without_keys(version: Row) -> Row:
    """A version for an export. Each key that is typed into a frozen contract gives way to a mark made from its hash."""
    return _with_contract_reworded(version, back=False)


def with_keys(version: Row) -> Row:
    """An exported version, with those of its keys that the project still has."""
    return _with_contract_reworded(version, back=True)


def _with_contract_reworded(version: Row, *, back: bool) -> Row:
    if version["kind"] != FROZEN_CONTRACT.name:
        return version
    top, text = Path(version["project"]), json.dumps(version["data"], ensure_ascii=False)
    marks = [
        (key, f"[secret:{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:16]}]") for key in _keys_of(top)
    ]
    if back:
        pairs = [(mark, key) for key, mark in marks]
    else:
        held = [(key, mark) for key, mark in marks if key in text]
        pairs = [(key, mark) for key, mark in held if not (top.is_dir() and is_committed(Git(top), key))]
    return {**version, "data": replaced(version["data"], pairs)}


@functools.cache
def _keys_of(top: Path) -> list[str]:
    return [secret for secret in ProjectSecrets(top).all if not is_word(secret)]


def take_back(home: Home, versions: Iterable[Row]) -> None:
    """After an import, store the projects' files again. They are stored by content, so this fills the gaps."""
    for project, path, digest in list(_included(versions)):
        file = project / path
        if file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == digest:
            home.ledger.put_blob(file.read_bytes())
    for top in _projects(home):
        if (home.project_folder(top) / "store.git").exists():
            try:
                WorkCopies(home, Checkout.around(top)).snapshot()
            except TrueloopError:
                continue  # The project is not on this machine.


def _projects(home: Home) -> set[Path]:
    return {Path(entry.project) for entry in home.ledger.entries()}


def _included(versions: Iterable[Row]) -> Iterator[tuple[Path, str, str]]:
    """The project, path and digest of each file that a frozen contract includes."""
    for row in versions:
        if row["kind"] == FROZEN_CONTRACT.name:
            for path, digest in FROZEN_CONTRACT.load(row["data"]).frozen.terms.included.items():
                yield Path(row["project"]), path, digest


def _committed(top: Path, blobs: Iterable[str]) -> set[str]:
    """The blobs in the user's git history. A key-like text in those is made up for a test, or published already."""
    try:
        reachable = Git(top)("rev-list", "--objects", "--no-object-names", "--branches", "--tags", "--remotes")
    except GitError:
        return set()
    return set(blobs).intersection(reachable.split())


def _holding_keys(store: Store, sizes: dict[str, int], secrets: Sequence[str], committed: set[str]) -> Iterator[str]:
    for batch in _batches(sizes):
        for name, content in store.contents(batch).items():
            text = content.decode(errors="replace")
            held = [secret for secret in secrets if secret in text]
            is_known = held and any(secrets_on(line, held) for line in text.split("\n"))
            if is_known or (name not in committed and keys_typed_in(text[:_LARGEST_SETTINGS])):
                yield name


def _batches(sizes: dict[str, int]) -> Iterator[list[str]]:
    batch: list[str] = []
    total = 0
    for name, size in sizes.items():
        batch.append(name)
        total += size
        if total >= _BYTES_AT_ONCE:
            yield batch
            batch, total = [], 0
    yield batch
