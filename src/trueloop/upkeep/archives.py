"""A workspace as one file: a zip of a manifest, each table as JSON lines, and each git store as a pack."""

import json
import re
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from trueloop.core.errors import InputError
from trueloop.ledger import Home
from trueloop.ledger.transfer import TABLES, Transfer
from trueloop.runtime.files import writing
from trueloop.upkeep.keyed_files import KeyedFiles, take_back, with_keys, without_keys
from trueloop.workcopy.git import Store

FORMAT = 1
MAX_PART_BYTES = 2_000_000_000
"""Of one row or one pack, which is what has to fit in memory."""
_MANIFEST = "trueloop.json"
_PACK = re.compile(r"snapshots/([0-9a-f]{16})\.pack")


@dataclass(frozen=True)
class Moved:
    """What an export holds."""

    workspace: str | None
    """Null for a machine's own work."""
    rows: dict[str, int]
    """How many, for each of the ledger's tables."""


def export(home: Home, workspace: str, path: Path) -> Moved:
    """Write a workspace, or with "" this machine's own work, to a file. The file is written whole or not at all."""
    transfer, counts = Transfer(home.ledger.within(workspace)), dict.fromkeys(TABLES, 0)
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: no such folder")
    if path.exists() and path.stat().st_size and not _is_export(path):
        raise InputError(f"{path} exists and is no export; give the export another name")
    keys = None if workspace else KeyedFiles(home, transfer.rows("versions"))
    with writing(path), tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        whole = Path(scratch, "archive")
        with zipfile.ZipFile(whole, "w", zipfile.ZIP_DEFLATED) as archive:
            for table in TABLES:
                with archive.open(f"{table}.jsonl", "w", force_zip64=True) as file:
                    for row in transfer.rows(table):
                        if table == "blobs" and keys and row["digest"] in keys.included:
                            continue
                        masked = without_keys(row) if table == "versions" and keys else row
                        file.write(json.dumps(masked).encode() + b"\n")
                        counts[table] += 1
            for folder, pack in keys.packs() if keys else ():
                archive.writestr(f"snapshots/{folder}.pack", pack, zipfile.ZIP_STORED)
            archive.writestr(_MANIFEST, json.dumps({"format": FORMAT, "workspace": workspace, "rows": counts}))
        if workspace and not any(counts.values()):
            raise InputError(f"there is no workspace '{workspace}'; `trueloop keys list` shows them")
        whole.chmod(0o600)
        whole.replace(path)
    return Moved(workspace or None, counts)


def _is_export(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, _MANIFEST).exists()


def restore(home: Home, path: Path, workspace: str | None = None) -> Moved:
    """Import all of an export or none of it, into the workspace that it came from unless another is named."""
    try:
        with zipfile.ZipFile(path) as archive:
            with archive.open(_MANIFEST) as file:
                manifest = json.loads(file.read(10_000))
            if manifest["format"] > FORMAT:
                raise InputError(f"{path} is from a newer trueloop; upgrade")
            if workspace and not manifest["workspace"]:
                raise InputError(f"{path} holds a machine's own work; import it without a name, and then `push` it")
            workspace = workspace or str(manifest["workspace"])
            if not workspace:
                _restore_snapshots(home, archive)
            _restore_rows(home, archive, workspace)
            if not workspace:
                take_back(home, Transfer(home.ledger).rows("versions"))
            return Moved(workspace or None, manifest["rows"])
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is no whole export of a workspace ({error}); nothing was imported") from None


def _restore_rows(home: Home, archive: zipfile.ZipFile, workspace: str) -> None:
    if "/" in workspace:
        raise ValueError("a workspace's name has no slash")
    ledger = home.ledger.within(workspace)
    with ledger.atomically("import"):
        transfer = Transfer(ledger)
        for table in TABLES:
            with archive.open(f"{table}.jsonl") as file:
                rows = map(json.loads, iter(lambda: file.readline(MAX_PART_BYTES), b""))
                transfer.add(table, map(with_keys, rows) if table == "versions" and not workspace else rows)


def _restore_snapshots(home: Home, archive: zipfile.ZipFile) -> None:
    for member in archive.infolist():
        if named := _PACK.fullmatch(member.filename):
            if member.file_size > MAX_PART_BYTES:
                raise ValueError(f"{member.filename} is past the limit of {MAX_PART_BYTES // 10**9} GB")
            Store(home.path / "projects" / named[1] / "store.git").unpack(archive.read(member))
