"""Keeping the suite, its scorers and its held-out cases from proposers and from the code that they write.

A campaign has a git store of its own, which has never held those files: a sandbox mounts the store that a copy is from.
"""

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from trueloop.core.digests import digest
from trueloop.core.errors import InputError
from trueloop.core.secrets import longest_first, secrets_in_settings
from trueloop.evals.cluster import Shipment
from trueloop.evals.spec.improve import Improve
from trueloop.improve.history import CampaignTerms
from trueloop.ledger import Home
from trueloop.workcopy.git import Checkout, Copy, Store
from trueloop.workcopy.sandbox import Access, RunDir, why_no_sandbox
from trueloop.workcopy.work_copies import WorkCopies

_SETTINGS_BYTES = 200_000
_PROBES = 12
_TELLING_LENGTH = 12
_PLAIN_LENGTH = 80


def store_of(home: Home, campaign: str) -> Store:
    return Store(home.project_folder(campaign) / "store.git")


class SealedWorkCopies(WorkCopies):
    def __init__(self, home: Home, campaign: str, terms: CampaignTerms, spec: Improve, outside: Sequence[Path]) -> None:
        """`outside` are the suite's files that lie beyond the project."""
        super().__init__(home, Checkout(Path(terms.top)))
        self.folder, self.store = home.project_folder(campaign), store_of(home, campaign)
        self.start, self._root, self._spec = terms.start, terms.root, spec
        self.unseen_vars = frozenset(terms.unseen_vars)
        top = self.checkout.top
        self._unsealed = WorkCopies(home, self.checkout).store, terms.whole
        self._needed = self._unsealed[0].read(terms.whole, terms.needed) if terms.needed else {}
        self.base = top / terms.root
        if terms.origin:
            self._lent, elsewhere = self.checkout.dependency_folders, self.checkout.other_places()
            self.ignore = self.checkout.private_ignore_rules()
        else:
            self._lent, elsewhere = tuple(name for name in (".venv", "node_modules") if (top / name).is_dir()), []
            self.ignore = []
        self.ignore += [f"/{name}" for name in self._lent]
        granted = Access.by(spec.sandbox, self.base, spec.agent_env).with_our_python(top)
        self._access = dataclasses.replace(granted, hide=(*outside, *elsewhere))

    def enter(self, copy: Copy, snapshot: str, *, to_run: bool = False) -> RunDir:
        copy.move_to(snapshot)
        if to_run:
            copy.lay(self._needed | self._included(), executable=list(self._needed))
        return self.run_dir(copy, root=self._root, lent=self._lent, access=self._access, secrets=self.masked)

    @functools.cached_property
    def masked(self) -> list[str]:
        """The project's secrets, and those in the files that candidates are given."""
        small = {path: content for path, content in self._included().items() if len(content) <= _SETTINGS_BYTES}
        included = (secret for path, content in small.items() for secret in secrets_in_settings(path, content))
        return longest_first([*self.secrets.all, *included])

    def shipment(self, snapshot: str, env: Mapping[str, str], variables: Sequence[str]) -> Shipment:
        """What `enter` would run, for a cluster's workers."""
        hidden = (*self._access.hide, *self.home.private_paths)
        return Shipment(
            self.store,
            snapshot,
            self.checkout.top,
            self._root,
            self._lent,
            judges=self._unsealed,
            access=None if why_no_sandbox() else dataclasses.replace(self._access, hide=hidden),
            include=self._needed | self._included(),
            executable=tuple(self._needed),
            unseen_vars=self.unseen_vars,
            load=self._spec.load,
            env=env,
            variables=tuple(variables),
        )

    def _included(self) -> dict[str, bytes]:
        found = {}
        for name in self._spec.include:
            path = self.base / name
            if not path.is_file() or not path.parent.resolve().is_relative_to(self.checkout.top):
                raise InputError(f"improve.include: {name} is no file of the project")
            found[str(path.parent.resolve().relative_to(self.checkout.top) / path.name)] = path.read_bytes()
        return found


def holders(store: Store, snapshot: str, held_out: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """The files in which held-out inputs stand, such as exports of a run, and the share of a sample that each has."""
    texts = {text for case in held_out if len((text := _plain_stretch(case.get("input"))).encode()) >= _TELLING_LENGTH}
    probes = sorted(texts, key=digest)[:_PROBES]
    found = Counter(path for text in probes for path in store.holding(snapshot, text))
    return {path: count / len(probes) for path, count in found.items() if count > 1}


def _plain_stretch(value: Any) -> str:
    """The longest that any format would spell the same way."""
    if isinstance(value, dict | list):
        return max(map(_plain_stretch, value.values() if isinstance(value, dict) else value), key=len, default="")
    stretches = "".join("\n" if each in "\"'\\<>&\r\t\0" else each for each in str(value)[:2000]).split("\n")
    return max(stretches, key=len).strip()[:_PLAIN_LENGTH]
