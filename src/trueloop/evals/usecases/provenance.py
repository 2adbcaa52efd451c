"""Which code a run was made on. A suite needs no repository, so this records whatever there is."""

from pathlib import Path

from trueloop.core.secrets import redact
from trueloop.core.text import clip
from trueloop.evals.records import CodeState
from trueloop.evals.spec.version import SuiteVersion
from trueloop.evals.usecases.code_digests import target_digest
from trueloop.ledger import Ledger
from trueloop.workcopy.git import ProjectSecrets
from trueloop.workcopy.git.command import Git, GitError

_DIFF_BYTES = 2_000_000
# Keys are kept in such files, and need not be in our environment to be masked.
_NEVER_SHOWN = (":(top,exclude,glob)**/.env", ":(top,exclude,glob)**/.env.*")


def code_state(ledger: Ledger, suite_version: SuiteVersion, folder: Path) -> CodeState:
    """Puts the uncommitted changes into the ledger, with their secrets masked."""
    commit, diff = _repository(folder)
    diff = ProjectSecrets(folder).masked(redact(diff, suite_version.cases.masks.values.values())) if diff else ""
    kept = ledger.put_blob(clip(diff, _DIFF_BYTES).encode()) if diff else None
    return CodeState(commit, kept, target_digest(suite_version.suite, folder))


def _repository(folder: Path) -> tuple[str | None, str]:
    """The commit, and what has changed in tracked files since."""
    git = Git(folder).using(GIT_LITERAL_PATHSPECS="0")
    try:
        commit = git.maybe("rev-parse", "--verify", "--quiet", "HEAD")
        if not commit:
            return None, ""
        diff = git.raw("diff", "--no-ext-diff", "--no-textconv", "--no-color", "HEAD", "--", ":/", *_NEVER_SHOWN)
    except GitError:
        return None, ""
    return commit, diff.decode(errors="replace")
