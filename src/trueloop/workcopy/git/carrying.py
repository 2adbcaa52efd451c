"""Which files and edits of a snapshot can go into a commit of the user's."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from trueloop.core.secrets import secrets_on
from trueloop.workcopy.git.repository import Entangled, FileVersion, Repository, Versions
from trueloop.workcopy.git.secrets import is_committed


@dataclass(frozen=True)
class Carrier:
    """Leaves out each file that would publish a secret which the commit `head` does not hold already."""

    repository: Repository
    head: str
    secrets: Sequence[str]

    def files(self, snapshot: str, paths: Collection[str]) -> dict[str, FileVersion | None]:
        """The paths as the snapshot has them."""
        versions = self.repository.versions_in(snapshot, paths, self.head)
        return self._without_keys({path: versions.get(path) for path in paths})

    def edits(
        self, before: str, after: str, paths: Collection[str], *, onto: Versions
    ) -> dict[str, FileVersion | None]:
        """The paths in `onto`, edited as between two snapshots. An edit that needs unsaved lines is left out too."""
        old, new = (self.repository.versions_in(snapshot, paths, self.head) for snapshot in (before, after))
        changes = {}
        for path in paths:
            with contextlib.suppress(Entangled):
                changes[path] = self.repository.transplant(old.get(path), new.get(path), onto.get(path))
        return self._without_keys(changes)

    def _without_keys(self, changes: Versions) -> dict[str, FileVersion | None]:
        return {path: version for path, version in changes.items() if not self._holds_new_key(version)}

    def _holds_new_key(self, version: FileVersion | None) -> bool:
        text = self.repository.content(version).decode(errors="replace") if self.secrets else ""
        held = [secret for secret in self.secrets if secret in text]
        given_away = {secret for line in text.split("\n") for secret in secrets_on(line, held)} if held else ()
        return any(not is_committed(self.repository.git, secret, self.head) for secret in given_away)
