"""Finding the user's keys and passwords on the lines that a change adds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from trueloop.contracts.gate.frozen import ContractTerms
from trueloop.core.changes import FileChange
from trueloop.core.secrets import redact, secrets_on
from trueloop.core.verdict import Reason
from trueloop.workcopy.git.secrets import is_committed
from trueloop.workcopy.work_copies import WorkCopies

_MESSAGE = "this line holds one of the user's keys or passwords; read it from the environment instead"


def added_keys(work_copies: WorkCopies, terms: ContractTerms, snapshot: str, keys: Sequence[str]) -> list[Reason]:
    """One reason for each place. The keys are remembered, since a snapshot now holds them."""
    store, secrets = work_copies.store, work_copies.secrets
    base = terms.start or terms.snapshot
    found = list(_on_new_lines(store.changes(store.edits(base, snapshot)), keys))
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


def without_keys(reasons: Iterable[Reason], secrets: Sequence[str]) -> Iterator[Reason]:
    """A reason may quote the code. A word is masked only where it is a password, so that waivers keep their ids."""
    for reason in reasons:
        held = secrets_on(f"{reason.message}\n{reason.subject}", secrets)
        yield replace(reason, message=redact(reason.message, held), subject=redact(reason.subject, held))


def edit_without_keys(edit: str, source: bytes, line: int, keys: Sequence[str]) -> str:
    """The words for a fault at that line of `source`. They are cut short, and could hold half of a key."""
    if not any(key.encode() in source for key in keys):
        return edit
    near = b"\n".join(source.split(b"\n")[line - 1 : line + 5]).decode(errors="replace")
    return edit if redact(near, keys) == near else "an edit next to a key"


def _on_new_lines(changes: Iterable[FileChange], secrets: Sequence[str]) -> Iterator[tuple[str, int, str]]:
    for change in changes:
        text = (change.after or b"").decode(errors="replace")
        if held := [secret for secret in secrets if secret in text]:
            old_lines = set((change.before or b"").decode(errors="replace").split("\n"))
            for number, line in enumerate(text.split("\n"), 1):
                if line not in old_lines:
                    yield from ((change.path, number, secret) for secret in secrets_on(line, held))
