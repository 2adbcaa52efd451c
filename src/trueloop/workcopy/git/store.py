"""A git directory of our own, which holds a project's snapshots.

A snapshot is a commit of a work tree's files byte for byte, submodules included as plain folders. No hook, filter,
attribute or setting of the project has any say in it, and it shares no history with the user's repository.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trueloop.core.changes import FileChange, stand_in
from trueloop.core.errors import NeedsPerson
from trueloop.core.text import listed
from trueloop.runtime.files import write_file, writing
from trueloop.workcopy.git.command import AUTHOR, Git, GitError, joined

LARGEST_READ = 20_000_000
SYMLINK = "120000"
_ABSENT = "000000"
_OURS_ALONE = {
    **AUTHOR,
    # Fixed dates give the same files the same id.
    "GIT_AUTHOR_DATE": "2000-01-01T00:00:00Z",
    "GIT_COMMITTER_DATE": "2000-01-01T00:00:00Z",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
}
# The ledger will name these objects, so they have to outlast a power cut as it does.
_SETTINGS = "[core]\n\tfsync = loose-object\n\tfsyncMethod = batch\n\texcludesFile = /dev/null\n"
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !eol !diff !merge\n"
_HUNK = re.compile(r"^(?:\+\+\+ b/(?P<path>.*?)\t?$|@@ -\S+ \+(?P<start>\d+)(?:,(?P<length>\d+))? @@)", re.MULTILINE)


class Conflict(NeedsPerson):
    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__(f"merge conflict in {listed(paths)}")
        self.paths = paths


@dataclass(frozen=True, slots=True)
class Edit:
    """One path that differs between two snapshots. An object id is None on the side that lacks it."""

    path: str
    before: str | None
    after: str | None
    mode: str


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists():
            _create(path)
        self.git = Git(path, {**_OURS_ALONE, "GIT_DIR": str(path)})

    def at(self, folder: Path, index: Path) -> Git:
        return Git(folder, self.git.env).using(GIT_WORK_TREE=folder, GIT_INDEX_FILE=index)

    def take(
        self, folder: Path, files: Sequence[str], index: Path, *, parent: str | None = None, message: str = "Snapshot"
    ) -> str:
        """Snapshot exactly these files. `index`, which is the caller's alone, spares reading the unchanged ones."""
        git = self.at(folder, index)
        index.with_name(f"{index.name}.lock").unlink(missing_ok=True)  # Left by a kill.
        try:
            known = git.fields("ls-files", "-z")
        except GitError:
            index.unlink()  # Torn by a power cut. It is only a cache.
            known = []
        if gone := set(known).difference(files):
            git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(gone))
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined(files))
        return self.commit(git("write-tree"), message, *filter(None, [parent]))

    def commit(self, tree: str, message: str, *parents: str) -> str:
        """Make a snapshot. `tree` may be one already, which is thereby given another message and history."""
        links = (word for parent in parents for word in ("-p", parent))
        return self.git("commit-tree", f"{tree}^{{tree}}", *links, stdin=message.encode(errors="replace"))

    def receive(self, other: "Store", snapshot: str) -> None:
        """Copy in another store's snapshot, with its ancestors and nothing else."""
        self.unpack(other.pack(snapshot))

    def pack(self, snapshot: str, *, besides: Iterable[str] = ()) -> bytes:
        """The snapshot as bytes for another store to `unpack`, which already has those in `besides`."""
        # Their trees too: git would not look into a commit that is no ancestor.
        known = [f"^{name}{part}" for name in besides if self.has(name) for part in ("", "^{tree}")]
        wanted = "\n".join([snapshot, *known, ""]).encode()
        return self.git.raw("pack-objects", "--quiet", "--revs", "--stdout", stdin=wanted)

    def objects(self) -> dict[str, tuple[str, int]]:
        """The kind and size of each object, by its id."""
        rows = map(str.split, self.git("cat-file", "--batch-all-objects", "--batch-check").splitlines())
        return {name: (kind, int(size)) for name, kind, size in rows}

    def contents(self, blobs: Iterable[str]) -> Mapping[str, bytes]:
        return self._objects(set(blobs))

    def pack_of(self, objects: Iterable[str]) -> bytes:
        return self.git.raw("pack-objects", "--quiet", "--stdout", stdin="".join(f"{o}\n" for o in objects).encode())

    def prune(self, needed: set[str], *, days: int) -> None:
        """Drop what is older than that, unless one of the objects in `needed` leads to it."""
        held = needed.intersection(self.objects())
        if self.git.attempt("rev-list", "--objects", "--quiet", "--stdin", stdin="\n".join(held).encode()).returncode:
            return  # An import has left out files that held keys, and git cannot pack what lacks them.
        refs = self.path / "packed-refs"
        write_file(refs, "".join(f"{name} refs/needed/{name}\n" for name in sorted(held)).encode())
        try:
            self.git("gc", "--quiet", "--force", f"--prune={days}.days.ago" if days else "--prune=now")
        finally:
            refs.unlink(missing_ok=True)

    def unpack(self, pack: bytes) -> None:
        self.git.raw("index-pack", "--stdin", stdin=pack)

    def size(self, snapshot: str) -> int:
        """The bytes of its files together."""
        return sum(int(line.split()[3]) for line in self.git.fields("ls-tree", "-r", "-z", "--long", snapshot))

    def without(self, snapshot: str, paths: Iterable[str]) -> str:
        """The snapshot less those files. It has no ancestor, so nothing leads from it to them."""
        nothing = self.git("mktree")
        return self.commit(self.graft(snapshot, nothing, paths), "Start")

    def holding(self, snapshot: str, text: str) -> list[str]:
        """The files in which one line of text stands."""
        found = self.git.attempt("grep", "-lzF", "-f", "-", snapshot, stdin=text.encode(errors="replace")).stdout
        return [name.partition(":")[2] for name in os.fsdecode(found).split("\0")[:-1]]

    def has(self, snapshot: str) -> bool:
        return self.git.maybe("cat-file", "-e", snapshot) is not None

    def files(self, snapshot: str) -> list[str]:
        return self.git.fields("ls-tree", "-r", "-z", "--name-only", snapshot)

    def edits(self, before: str, after: str) -> list[Edit]:
        fields = self.git.fields("diff-tree", "-r", "-z", "--no-renames", before, after)
        edits = []
        for about, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, mode, old, new, _ = about.lstrip(":").split()
            edits.append(Edit(path, None if old_mode == _ABSENT else old, None if mode == _ABSENT else new, mode))
        return edits

    def changes(self, edits: Sequence[Edit]) -> list[FileChange]:
        found = self._objects({name for edit in edits for name in (edit.before, edit.after) if name})
        return [FileChange(edit.path, found.get(edit.before or ""), found.get(edit.after or "")) for edit in edits]

    def read(self, snapshot: str, paths: Iterable[str]) -> dict[str, bytes]:
        """The contents of those of the paths that the snapshot has."""
        found = self._objects({f"{snapshot}:{path}" for path in paths})
        return {name.partition(":")[2]: content for name, content in sorted(found.items())}

    def graft(self, onto: str, source: str, paths: Iterable[str], message: str = "Snapshot") -> str:
        """`onto`, but with these paths as `source` has them, or gone if it lacks them."""
        wanted = set(paths)
        edits = [edit for edit in self.edits(onto, source) if edit.path in wanted] if wanted else []
        lines = [f"{edit.mode} {edit.after or edit.before}\t{edit.path}" for edit in edits]
        return self._with_entries(onto, lines, message) if lines else onto

    def write(self, onto: str, files: Mapping[str, bytes]) -> str:
        """`onto`, with these files."""
        blobs = {path: self.git("hash-object", "-w", "--stdin", stdin=content) for path, content in files.items()}
        return self._with_entries(onto, [f"100644 {blob}\t{path}" for path, blob in blobs.items()], "Snapshot")

    def merge(self, base: str, ours: str, theirs: str) -> str:
        """A three-way merge of snapshots. Raises `Conflict`."""
        root = self.commit(base, "Base")
        sides = [self.commit(side, "Side", root) for side in (ours, theirs)]
        merged = self.git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides)
        if merged.returncode > 1:
            raise GitError(f"git merge-tree failed (it needs git 2.38): {merged.stderr.decode(errors='replace')}")
        tree, *conflicts = os.fsdecode(merged.stdout).split("\0")[:-1]
        if merged.returncode:
            raise Conflict(conflicts)
        return self.commit(tree, "Merge", ours)

    def extract(self, snapshot: str, paths: Iterable[str], into: Path) -> set[str]:
        """Write those of the paths that the snapshot has, with their modes, and say which they are."""
        with tempfile.TemporaryDirectory(dir=self.path) as scratch:
            git = self.at(into, Path(scratch, "index"))
            git("read-tree", snapshot)
            present = set(paths).intersection(git.fields("ls-files", "-z"))
            git("checkout-index", "--force", "-z", "--stdin", stdin=joined(present))
        return present

    def blob(self, name: str) -> bytes:
        return self.git.raw("cat-file", "blob", name)

    def diff(self, before: str, after: str, *options: str) -> str:
        return self.git.raw("diff-tree", "-r", "-M", *(options or ["-p"]), before, after).decode(errors="replace")

    def places(self, before: str, after: str) -> list[tuple[str, int, int]]:
        """The first and last line of each edited stretch, as `after` numbers them."""
        places, path = [], ""
        for found in _HUNK.finditer(self.diff(before, after, "-p", "-U0", "--diff-filter=d")):
            if found["path"]:
                path = found["path"]
            else:
                start = int(found["start"])
                places.append((path, start, start + max(int(found["length"] or 1), 1) - 1))
        return places

    def _with_entries(self, onto: str, lines: Sequence[str], message: str) -> str:
        with tempfile.TemporaryDirectory(dir=self.path) as scratch:
            git = self.at(Path(scratch), Path(scratch, "index"))
            git("read-tree", onto)
            git("update-index", "--replace", "-z", "--index-info", stdin=joined(lines))
            return self.commit(git("write-tree"), message, onto)

    def _objects(self, names: set[str]) -> Mapping[str, bytes]:
        asked = [name for name in names if "\n" not in name]
        if not asked:
            return {}
        about = self.git("cat-file", "--batch-check", stdin=os.fsencode("\n".join(asked) + "\n")).split("\n")
        blobs = {
            name: line.split() for name, line in zip(asked, about, strict=True) if re.fullmatch(r"\w+ blob \d+", line)
        }
        found = {name: stand_in(oid) for name, (oid, _, size) in blobs.items() if int(size) > LARGEST_READ}
        small = {name: header for name, header in blobs.items() if name not in found}
        data = self.git.raw("cat-file", "--batch", stdin="".join(f"{oid}\n" for oid, _, _ in small.values()).encode())
        position = 0
        for name, (_, _, size) in small.items():
            position = data.index(b"\n", position) + 1
            found[name] = data[position : position + int(size)]
            position += int(size) + 1
        return found


def _create(path: Path) -> None:
    """Make a store aside and move it into place, so that it is whole or absent."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        new = Path(scratch, "store")
        Git(path.parent, _OURS_ALONE)("init", "--quiet", "--bare", "--template=", "--object-format=sha1", str(new))
        with writing(path), (new / "config").open("a") as config:
            config.write(_SETTINGS)
        write_file(new / "info/attributes", _ATTRIBUTES.encode())
        try:
            new.rename(path)
        except OSError:
            if not path.exists():  # Otherwise another command has just made it.
                raise
