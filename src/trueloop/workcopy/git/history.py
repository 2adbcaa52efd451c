"""The user's history up to one commit, packed apart from their repository, for checks that ask git about it.

Nothing that came later is in it, and no hidden test that was once committed.
"""

import functools
import hashlib
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trueloop.core.digests import digest
from trueloop.runtime.files import write_file
from trueloop.workcopy.git.checkout import Checkout
from trueloop.workcopy.git.command import Git
from trueloop.workcopy.git.store import Store

_SHA1_LENGTH = 40
_MAIN_BRANCHES = [f"refs/{place}/{name}" for place in ("heads", "remotes/origin") for name in ("main", "master")]
_MOST_PACKS = 30


@dataclass(frozen=True)
class History:
    commit: str
    tree: str
    date: str
    refs: Mapping[str, str]
    """The tags up to the commit, and the main branches as far as it shares them."""
    shallow: str
    """The commits at which a shallow clone ends, a line each."""
    objects: Path
    """A git object directory."""


def history_up_to(
    checkout: Checkout, store: Store, commit: str, hidden: Mapping[str, bytes], folder: Path
) -> History | None:
    """It is packed once, in `folder`. None if the commit is gone, or is of a SHA-256 repository, unlike the copies."""
    if len(commit) != _SHA1_LENGTH or not checkout.commit(commit):
        return None
    refs = refs_up_to(checkout, commit)
    paths = checkout.git("rev-parse", "--path-format=absolute", "--git-path", "objects", "--git-path", "shallow")
    source, ends = map(Path, paths.splitlines())
    shallow = ends.read_text() if ends.exists() else ""
    # Packs of one family leave out the same things, so a later one can build on an earlier one.
    family = f"history-{digest([shallow, {path: _blob_id(content) for path, content in hidden.items()}])}"
    tips = sorted({commit, *refs.values()})
    place = folder / f"{family}-{digest(tips)}"
    if not place.exists():
        folder.mkdir(parents=True, exist_ok=True)
        earlier = sorted(folder.glob(f"{family}-*"), key=lambda each: each.stat().st_mtime)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            packer = _Packer(store, source, shallow, Path(scratch, "new"))
            packer.pack(commit, tips, hidden, earlier[-1] if earlier else None)
            packer.move_to(place)
    os.utime(place)  # What nobody has used for a while is swept away.
    tree, date = checkout.git("rev-list", "-1", "--no-commit-header", "--format=%T %cI", commit, "--").split()
    return History(commit, tree, date, refs, shallow, place / "objects")


def refs_up_to(checkout: Checkout, commit: str) -> dict[str, str]:
    git = checkout.git
    tags = git("for-each-ref", f"--merged={commit}", "--format=%(refname) %(objectname)", "refs/tags")
    refs = dict(line.split(" ") for line in tags.split("\n") if line)
    for branch in git("for-each-ref", "--format=%(refname)", *_MAIN_BRANCHES).split():
        if shared := git.maybe("merge-base", branch, commit):
            refs[branch] = shared
    return refs


class _Packer:
    """Makes a folder with an object directory, and with the `tips` whose whole history that holds."""

    def __init__(self, store: Store, source: Path, shallow: str, place: Path) -> None:
        self._store, self._shallow, self._place = store, shallow, place
        self._packs = place / "objects/pack"
        self._packs.mkdir(parents=True)
        self._link_to_source = place / "objects/info/alternates"
        write_file(self._link_to_source, os.fsencode(source))

    @functools.cached_property
    def _git(self) -> Git:
        """Our git and not the user's, which would write in their repository, and fetch what a partial clone lacks."""
        write_file(self._place / "shallow", self._shallow.encode())
        return self._store.git.using(
            GIT_OBJECT_DIRECTORY=self._place / "objects", GIT_SHALLOW_FILE=self._place / "shallow"
        )

    def pack(self, commit: str, tips: Sequence[str], hidden: Mapping[str, bytes], earlier: Path | None) -> None:
        # A file may have become a hidden test since the earlier packs were made.
        known = self._build_on(earlier, commit) if earlier and not hidden else []
        wanted = _lines([*tips, *(f"^{tip}" for tip in known)])
        listing = self._git("rev-list", "--objects", "--missing=allow-any", "--stdin", stdin=wanted)
        objects = dict(line.partition(" ")[::2] for line in listing.split("\n") if line)
        withheld = self._versions_of(hidden, objects, commit) if hidden else set()
        kept = _lines(name for name in objects if name not in withheld)
        self._git("pack-objects", "--quiet", "--window=0", "--non-empty", str(self._packs / "pack"), stdin=kept)
        write_file(self._place / "tips", _lines(tips))

    def move_to(self, place: Path) -> None:
        self._link_to_source.unlink()
        try:
            self._place.rename(place)
        except OSError:
            if not place.exists():  # Otherwise another command has just made it.
                raise

    def _build_on(self, earlier: Path, commit: str) -> list[str]:
        """Take over its packs, if all that they hold came before the commit, and return their tips."""
        tips = (earlier / "tips").read_text().split()
        later = self._git.attempt("rev-list", "-1", "--stdin", stdin=_lines([*tips, f"^{commit}"]))
        packs = list((earlier / "objects/pack").iterdir())
        if later.returncode or later.stdout or sum(file.suffix == ".pack" for file in packs) >= _MOST_PACKS:
            return []
        for file in packs:
            (self._packs / file.name).hardlink_to(file)
        return tips

    def _versions_of(self, hidden: Mapping[str, bytes], objects: Mapping[str, str], commit: str) -> set[str]:
        """Every version of a file that is, or was, in a hidden test's place, or had its name or content and is gone."""
        contents = {_blob_id(content) for content in hidden.values() if content.strip()}
        names = {Path(path).name for path in hidden}
        alike = {path for name, path in objects.items() if name in contents or path.rpartition("/")[2] in names}
        present = self._git.fields("ls-tree", "-r", "-z", "--name-only", commit)
        paths = alike.difference(present).union(hidden)
        return contents.union(name for name, path in objects.items() if path in paths)


def _blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()
