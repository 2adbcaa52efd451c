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
from trueloop.ecosystems.toolchains import PACKAGE_FOLDERS
from trueloop.evals.cluster import Shipment
from trueloop.evals.spec.improve import Improve
from trueloop.improve.records import CampaignTerms
from trueloop.ledger import Home
from trueloop.workcopy.git import Checkout, Copy, Store, remove
from trueloop.workcopy.sandbox import Access, RunDir, why_no_sandbox
from trueloop.workcopy.work_copies import WorkCopies

_SETTINGS_BYTES = 200_000
_PROBES = 12
_TELLING_LENGTH = 12
_PLAIN_LENGTH = 80


def store_of(home: Home, campaign: str) -> Store:
    return Store(home.project_folder(campaign) / "store.git")


def unsealed(store: Store, sealed: Store, terms: CampaignTerms, snapshot: str) -> str:
    """A snapshot in the project's `store`: the files that the campaign began with, changed as a sealed one is."""
    if not store.has(snapshot):
        store.receive(sealed, snapshot)
    return store.graft(terms.whole, snapshot, (edit.path for edit in store.edits(terms.start, snapshot)))


class SealedProject:
    """The user's project without the withheld files, in the campaign's own store and copies."""

    def __init__(self, home: Home, campaign: str, terms: CampaignTerms, spec: Improve, judging: Sequence[Path]) -> None:
        """`judging` are the suite's own files. The sandbox hides them wherever they lie."""
        checkout = Checkout(Path(terms.top))
        self._terms, self._spec, self._private_paths = terms, spec, home.private_paths
        self.work_copies = WorkCopies(home, checkout, folder=home.project_folder(campaign))
        self.store = self.work_copies.store
        self.top = checkout.top
        self.suite_folder = self.top / terms.root
        self.unseen_vars = frozenset(terms.unseen_vars)
        self._unsealed_store = WorkCopies(home, checkout).store
        self._needed = self._unsealed_store.read(terms.whole, terms.needed) if terms.needed else {}
        if terms.origin:
            self._lent, elsewhere = checkout.dependency_folders, checkout.other_places()
            ignored = checkout.private_ignore_rules()
        else:
            self._lent = tuple(name for name in PACKAGE_FOLDERS if (self.top / name).is_dir())
            elsewhere, ignored = [], []
        self.ignore = [*ignored, *(f"/{name}" for name in self._lent)]
        """Gitignore patterns of what is no part of a proposal."""
        granted = Access.by(spec.sandbox, self.suite_folder, spec.agent_env).with_our_python(self.top)
        self._access = dataclasses.replace(granted, hide=(*judging, *elsewhere))

    def for_proposer(self, copy: Copy, snapshot: str) -> RunDir:
        """Make the copy hold the snapshot, and nothing else."""
        copy.move_to(snapshot)
        return self._run_dir(copy)

    def for_system(self, copy: Copy, snapshot: str) -> RunDir:
        """Make the copy hold the snapshot, and the withheld and ignored files that the system needs to run."""
        copy.move_to(snapshot)
        copy.lay(self._needed | self._included(), executable=list(self._needed))
        return self._run_dir(copy)

    @functools.cached_property
    def secrets(self) -> list[str]:
        """The project's secrets, and those in the files that candidates are given."""
        small = {path: content for path, content in self._included().items() if len(content) <= _SETTINGS_BYTES}
        included = (secret for path, content in small.items() for secret in secrets_in_settings(path, content))
        return longest_first([*self.work_copies.secrets.all, *included])

    def shipment(self, snapshot: str, env: Mapping[str, str], variables: Sequence[str]) -> Shipment:
        """What `for_system` would set up, for a cluster's workers."""
        hidden = (*self._access.hide, *self._private_paths)
        return Shipment(
            self.store,
            snapshot,
            self.top,
            self._terms.root,
            self._lent,
            judges=(self._unsealed_store, self._terms.whole),
            access=None if why_no_sandbox() else dataclasses.replace(self._access, hide=hidden),
            include=self._needed | self._included(),
            executable=tuple(self._needed),
            unseen_vars=self.unseen_vars,
            load=self._spec.load,
            env=env,
            variables=tuple(variables),
        )

    def unsealed(self, snapshot: str) -> str:
        return unsealed(self._unsealed_store, self.store, self._terms, snapshot)

    def remove_copies(self) -> None:
        remove(self.work_copies.folder / "copies")

    def _run_dir(self, copy: Copy) -> RunDir:
        root = self._terms.root
        return self.work_copies.run_dir(copy, root=root, lent=self._lent, access=self._access, secrets=self.secrets)

    def _included(self) -> dict[str, bytes]:
        """The contents of the files that `improve.include` names, by their path in the project."""
        found = {}
        for name in self._spec.include:
            path = self.suite_folder / name
            if not path.is_file() or not path.parent.resolve().is_relative_to(self.top):
                raise InputError(f"improve.include: {name} is no file of the project")
            found[str(path.parent.resolve().relative_to(self.top) / path.name)] = path.read_bytes()
        return found


def holders(store: Store, snapshot: str, held_out: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """The files that repeat held-out inputs, such as exports of a run, each with the share of a sample that it has."""
    stretches = (_plain_stretch(case.get("input")) for case in held_out)
    texts = {text for text in stretches if len(text.encode()) >= _TELLING_LENGTH}
    probes = sorted(texts, key=digest)[:_PROBES]
    found = Counter(path for text in probes for path in store.holding(snapshot, text))
    return {path: count / len(probes) for path, count in found.items() if count > 1}


def _plain_stretch(value: Any) -> str:
    """The longest stretch of a value's text that JSON, CSV and HTML would all spell the same way."""
    if isinstance(value, dict | list):
        return max(map(_plain_stretch, value.values() if isinstance(value, dict) else value), key=len, default="")
    stretches = "".join("\n" if each in "\"'\\<>&\r\t\0" else each for each in str(value)[:2000]).split("\n")
    return max(stretches, key=len).strip()[:_PLAIN_LENGTH]
