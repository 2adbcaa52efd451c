"""Files that are kept as evidence. Each is a blob of the workspace, known by its digest."""

import mimetypes
import re
from dataclasses import dataclass

from trueloop.ledger.access import without_keys
from trueloop.team.records import KeptFile
from trueloop.team.specs import Attached, Role
from trueloop.team.usecases.answers import NotFound, Refusal
from trueloop.team.usecases.caller import Caller, needs

DIGEST = re.compile(r"\b[0-9a-f]{64}\b")


@dataclass(frozen=True)
class Uploaded:
    digest: str
    """Of the file as it is kept, with any key in it masked."""
    size: int


@needs(Role.AGENT)
def upload(caller: Caller, content: bytes) -> Uploaded:
    return Uploaded(digest=caller.ledger.put_blob(without_keys(content)), size=len(content))


def download(caller: Caller, digest: str) -> bytes:
    if not (DIGEST.fullmatch(digest) and caller.ledger.has_blob(digest)):
        raise NotFound("this workspace has no such file")
    return caller.ledger.blob(digest)


def keep(caller: Caller, file: Attached) -> KeptFile:
    """Store a report's attachment, unless it was uploaded before."""
    if file.digest and not caller.ledger.has_blob(file.digest):
        raise Refusal(f"attachments: no file with the digest of '{file.name}' has been uploaded")
    digest = file.digest or upload(caller, file.base64 or (file.text or "").encode()).digest
    media_type = mimetypes.guess_type(f"/{file.name}")[0] or "application/octet-stream"
    return KeptFile(file.name, media_type, digest)
