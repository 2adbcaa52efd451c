"""Which files of a change may behave differently, in any language."""

import re
from collections.abc import Iterator

from trueloop.core.changes import FileChange
from trueloop.ecosystems.syntax import parse

_FOR_PEOPLE = re.compile(
    r"(?i)^(?:docs?|examples?|changelog\.d|changes|news|\.github|\.changeset|\.vscode|\.circleci)/"
    r"|(?:^|/)(?:readme|licen[cs]e|copying|notice|authors|contributors|change(?:s|log)|history|news|codeowners)"
    r"(?:[-_]\w+)?(?:\.txt)?$"
    r"|(?:^|/)(?:\.(?:git\w+|editorconfig|mailmap|readthedocs.*|gitlab-ci\.yml)|mkdocs\.yml|py\.typed)$"
    r"|\.(?:md|mdx|rst|adoc|png|jpe?g|gif|svg|ico|pyi|d\.[cm]?ts)$"
)
_GRAMMARS = {"rs": "rust", "java": "java"}


def is_for_people(path: str) -> bool:
    """Documentation, pictures, declarations of types and a repository's housekeeping."""
    return bool(_FOR_PEOPLE.search(path))


def differs_in_comments_only(change: FileChange) -> bool:
    """Or in layout. It is for the languages that have a grammar here, and no outline."""
    grammar = _GRAMMARS.get(change.path.rpartition(".")[2])
    if not grammar:
        return False
    before, after = (list(_tokens(grammar, source or b"")) for source in (change.before, change.after))
    return before == after


def _tokens(grammar: str, source: bytes) -> Iterator[bytes | None]:
    root = parse(grammar, source)
    if not root:
        yield source
    pending = [root] if root else []
    while pending:
        node = pending.pop()
        if not node.type.endswith("comment"):
            pending.extend(node.children)
            yield None if node.children and "literal" not in node.type else node.text
