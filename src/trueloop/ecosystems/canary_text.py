"""What every ecosystem needs in order to add a canary to a test file."""

import hashlib


def inserted(source: bytes, position: int, addition: str) -> bytes:
    """With `addition` on lines of its own, ended as the file's lines are."""
    lines = f"\n{addition}\n".encode()
    return source[:position] + (lines.replace(b"\n", b"\r\n") if b"\r\n" in source else lines) + source[position:]


def canary_name(path: str, token: str, number: int) -> str:
    """A name that no other canary has, since some runners do not tell files apart."""
    return f"{token}_{hashlib.sha256(path.encode(errors='replace')).hexdigest()[:6]}{number}"
