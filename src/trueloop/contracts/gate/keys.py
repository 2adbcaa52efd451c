"""The gate on keys: work that writes one of the user's secrets into the code is not done."""

from collections.abc import Iterable, Iterator, Sequence

from trueloop.contracts.gate.bench import Bench
from trueloop.core.changes import FileChange
from trueloop.core.secrets import secrets_on
from trueloop.core.verdict import Reason
from trueloop.workcopy.git.secrets import is_committed

_MESSAGE = "this line holds one of the user's keys or passwords; read it from the environment instead"


def added_keys(bench: Bench, snapshot: str) -> list[Reason]:
    """One reason for each place. The keys are remembered, since a snapshot now holds them."""
    work_copies, store = bench.work_copies, bench.work_copies.store
    secrets = work_copies.secrets
    base = bench.terms.start or bench.terms.snapshot
    found = list(_on_new_lines(store.changes(store.edits(base, snapshot)), bench.masked))
    if not found:
        return []
    only_typed = set(secrets.all).difference(secrets.configured)
    # The user's own `.env` is where a key belongs, as long as git does not track it.
    dotenvs = {path for path, _, _ in found if work_copies.checkout.top / path in secrets.dotenvs}
    untracked = {path for path in dotenvs if not work_copies.checkout.git("ls-files", "--", path)}

    def is_private(key: str) -> bool:
        """What the repository has published already is no secret, nor is a made-up key that the work itself brings."""
        if not store.holding(base, key):
            return key not in only_typed
        return not is_committed(work_copies.checkout.git, key)

    private = set(filter(is_private, {key for _, _, key in found}))
    leaks = [(path, line, key) for path, line, key in found if key in private and path not in untracked]
    secrets.remember(key for _, _, key in leaks)
    return [Reason("secret_added", _MESSAGE, path, line) for path, line in dict.fromkeys(leak[:2] for leak in leaks)]


def _on_new_lines(changes: Iterable[FileChange], secrets: Sequence[str]) -> Iterator[tuple[str, int, str]]:
    for change in changes:
        text = (change.after or b"").decode(errors="replace")
        if held := [secret for secret in secrets if secret in text]:
            old_lines = set((change.before or b"").decode(errors="replace").split("\n"))
            for number, line in enumerate(text.split("\n"), 1):
                if line not in old_lines:
                    yield from ((change.path, number, secret) for secret in secrets_on(line, held))
