"""Which code a run was made on. A suite needs no repository, so this records whatever there is."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trueloop.app import suites
from trueloop.core.edition import Edition, digest
from trueloop.core.masking import replaced, spellings
from trueloop.core.text import clip, secrets_in
from trueloop.git.command import Git, GitError
from trueloop.ledger import Ledger

_DIFF_BYTES = 2_000_000
# Keys are kept in such files, and need not be in our environment to be masked.
_NEVER_SHOWN = (":(top,exclude,glob)**/.env", ":(top,exclude,glob)**/.env.*")


def record(ledger: Ledger, edition: Edition, folder: Path) -> dict[str, Any]:
    commit, diff = _repository(folder)
    hidden = spellings([*edition.cases.masks.values.values(), *secrets_in(os.environ)])
    kept = ledger.put_blob(clip(replaced(diff, hidden), _DIFF_BYTES).encode()) if diff else None
    return {"commit": commit, "diff": kept, "target": _target_code(edition, folder)}


def has_changed(source: Mapping[str, Any] | None, edition: Edition, folder: Path) -> bool:
    return bool(
        source and (source["target"], source["commit"]) != (_target_code(edition, folder), _repository(folder)[0])
    )


def _target_code(edition: Edition, folder: Path) -> str:
    target = edition.suite.target
    return digest([suites.file_digest(file) for file in suites.code_files(target.python, target.command, folder)])


def _repository(folder: Path) -> tuple[str | None, str]:
    """The commit, and what has changed in tracked files since."""
    git = Git(folder).using(GIT_LITERAL_PATHSPECS="0")
    try:
        if not (commit := git.maybe("rev-parse", "--verify", "--quiet", "HEAD")):
            return None, ""
        diff = git.raw("diff", "--no-ext-diff", "--no-textconv", "--no-color", "HEAD", "--", ":/", *_NEVER_SHOWN)
    except GitError:
        return None, ""
    return commit, diff.decode(errors="replace")
