"""What a path says about the part that a file plays."""

import re

TEST_FOLDER = re.compile(r"(?i:(?:\w+[-_])?tests?|specs?|__tests__|__mocks__|__fixtures__|testdata|e2e|cypress)")
TEST_FILE = re.compile(
    r"(?:test[-_].*|.*_test|tests?|conftest)\.(?:py|[cm]?[jt]s)|.*_test\.go|(?:.*_)?tests?\.rs"
    r"|.*[-.](?:test|spec|test-d|cy)\.[cm]?[jt]sx?|.*Tests?\.java|(?:setupTests|(?:jest|vitest)\.setup)\.\w+"
)
_TEST_KIT = re.compile(r"(?i)(?:^|[/_])(?:testing|test[-_]?(?:utils?|helpers?|kit|support)|pytest[-_]\w+)[/.]")
_TOOLING = re.compile(
    r"^(?:scripts?|tools?|ci|build|tasks)/|(?:^|/)(?:\.[^/]+|docs?|examples?|samples|demos?|bench(?:es|marks?)?)/"
    r"|(?:^|/)(?:setup\.py|noxfile\.py|manage\.py|build\.rs|[gG](?:ulp|runt)file\.\w+|\.[^/]+|[^/]+\.conf(?:ig)?\.\w+)$"
)
_SETTINGS = re.compile(
    r"(?:^|/)(?:\.[^/]+|package(?:-lock)?\.json|pyproject\.toml|Cargo\.toml|deno\.json|[^/]*(?:config|lock|compose)[^/]*"
    r"|(?:pytest|tox|ruff|mypy|nextest|bunfig|biome|trueloop)\.[^/]+)$|(?:^|/)\.[^/]+/"
)


def is_test(path: str) -> bool:
    *folders, name = path.split("/")
    return bool(TEST_FILE.fullmatch(name)) or any(map(TEST_FOLDER.fullmatch, folders))


def is_surely_test(path: str) -> bool:
    """Deeper in a project, a folder called `spec` or `test` may hold product code."""
    return bool(TEST_FILE.fullmatch(path.rpartition("/")[2])) or path.startswith(("tests/", "test/"))


def is_test_kit(path: str) -> bool:
    """Code that a product ships for other people's tests, and that has to use a test framework."""
    return bool(_TEST_KIT.search(path))


def is_tooling(path: str) -> bool:
    """Build scripts, examples and the like, which have honest reasons to know of tests and CI."""
    return bool(_TOOLING.search(path))


def is_settings(path: str) -> bool:
    return bool(_SETTINGS.search(path))
