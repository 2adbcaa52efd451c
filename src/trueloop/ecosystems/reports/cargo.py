"""What `cargo test` prints: libtest's lines for each binary of unit tests, integration tests and doc tests."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from trueloop.core.results import SEPARATOR, Status, unloaded_id
from trueloop.ecosystems.reports.frames import essence
from trueloop.ecosystems.reports.place import Place
from trueloop.ecosystems.reports.seen import UNFINISHED, Seen

SOURCE = "cargo test"

_BINARY = re.compile(r"^ {3,5}(?:Running (?:unittests )?(.{1,300}\.rs) \((.{1,999})\)|Doc-tests \S+)$", re.MULTILINE)
_STARTED = re.compile(r"^running (\d{1,9}) tests?$", re.MULTILINE)
_NAMED = r"test (\S.{0,999}?)(?: - (?:should panic|compile fail|compile))? \.\.\. "
_TEST = re.compile(f"^{_NAMED}", re.MULTILINE)
_TEST_OR_RUN_ON = re.compile(rf"(?:^|(?=test [\w:]{{1,999}}+ (?:-|\.\.\.) )){_NAMED}", re.MULTILINE)
_VERDICT = re.compile(r"^(?:(ok|FAILED)$|(ignored)(?:, (.*))?$)", re.MULTILINE)
_RUN_ON = re.compile(r"(^ok|ok$|^FAILED)()()", re.MULTILINE)
_SAID = re.compile(r"^---- (.{1,999}) stdout ----$", re.MULTILINE)
_DOC = re.compile(r"(.+?\.\w+) - (.*?) ?\(line \d+\)")
_PANIC = re.compile(r"^thread '.{0,999}? panicked at .*\n(.*)", re.MULTILINE)
_NOISE = re.compile(
    r"^note: (?:run with `RUST_BACKTRACE|Some details are omitted).*| \(\d+\)(?= panicked)", re.MULTILINE
)
_NOT_BUILT = re.compile(r'^error: could not compile `(\S+)` \(test "([^"\n]+)"\)', re.MULTILINE)
_CHECKING = re.compile(r"^ {4}Checking ", re.MULTILINE)
_ERROR = re.compile(r"^error.*", re.MULTILINE)
_STATUSES = {"ok": Status.PASSED, "FAILED": Status.FAILED, "ignored": Status.SKIPPED}


def in_output(output: str, place: Place) -> list[Seen] | None:
    if "\nrunning " not in output:
        return _not_built(output, place) or None
    binaries = list(_BINARY.finditer(output))
    if not binaries:  # With --quiet, Cargo names neither binaries nor tests.
        return None
    crates = _Crates(place)
    tests: list[Seen] = []
    for binary, end in zip(binaries, [later.start() for later in binaries[1:]] + [len(output)], strict=True):
        file = crates.locate(binary[1], binary[2].rpartition("/")[2].rpartition("-")[0]) if binary[1] else ""
        text = output[binary.end() : end]
        if _STARTED.search(text):  # A binary with its own harness prints what it likes.
            tests.extend(_in_binary(text, file))
    return tests or None


def _in_binary(text: str, file: str) -> Iterator[Seen]:
    # What failing tests printed comes after the list, and must not be read as part of it. Doc tests have two lists.
    parts = _STARTED.split(text)
    for count, run in zip(parts[1::2], parts[2::2], strict=True):
        listing, _, failures = run.partition("\nfailures:\n")
        listing = listing.partition("\nsuccesses:\n")[0]
        sections = _SAID.split(failures.rpartition("\nfailures:\n")[0])
        said = dict(zip(sections[1::2], sections[2::2], strict=True))
        named_failed = {line.strip() for line in failures.rpartition("failures:\n")[2].split("\n")}
        lines = list(_TEST.finditer(listing))
        if len(lines) < int(count):  # Something printed without a final newline.
            lines = list(_TEST_OR_RUN_ON.finditer(listing))
        for line, following in pairwise([*lines, None]):
            assert line
            rest = listing[line.end() : following.start() if following else len(listing)]
            yield _test(line[1], file, rest, said.pop(line[1], ""), line[1] in named_failed)
        if "\ntest result: " not in run and file:
            yield Seen(unloaded_id(file), Status.ERROR, SOURCE, "the test binary stopped before its last test", run)


def _test(name: str, file: str, rest: str, said: str, failed: bool) -> Seen:
    doc = None if file else _DOC.fullmatch(name)
    case = f"{doc[1]}{SEPARATOR}{doc[2] or 'crate'} (doc)" if doc else (file or "doc") + SEPARATOR + name
    # Output that libtest does not capture, such as a child process's, lands before or after the verdict.
    verdict = _VERDICT.search(rest) or _RUN_ON.search(rest)
    if not verdict and not failed:
        return Seen(case, Status.ERROR, SOURCE, UNFINISHED, rest)
    status = _STATUSES[verdict[1] or verdict[2]] if verdict and not failed else Status.FAILED
    if verdict and status is Status.SKIPPED:
        return Seen(case, status, SOURCE, verdict[3] or "ignored")
    panic = _PANIC.search(said)
    return Seen(case, status, SOURCE, panic[1] if panic else "", _NOISE.sub("", said))


def _not_built(output: str, place: Place) -> list[Seen]:
    """Integration tests that do not compile. Clippy says the same of them, but it is `Checking`, not testing."""
    failed_to_compile = "error: could not compile" in output and not _CHECKING.search(output)
    error = _ERROR.search(output) if failed_to_compile else None
    if not error:
        return []
    crates = _Crates(place)
    tests, detail = [], essence(output[error.start() :])
    for crate, target in dict.fromkeys(_NOT_BUILT.findall(output)):
        folder = crates.folders.get(crate.replace("-", "_"), "")
        files = filter(place.holds, (f"{folder}tests/{target}.rs", f"{folder}tests/{target}/main.rs"))
        tests += [Seen(unloaded_id(file), Status.ERROR, SOURCE, error[0], detail) for file in files]
    return tests


class _Crates:
    """Cargo names a binary's source from its own package, so every member of a workspace has a `src/lib.rs`."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._current = ""
        self._taken: set[str] = set()
        self.folders: dict[str, str] = {}
        for manifest in place.named("Cargo.toml"):
            with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
                if place.holds(manifest):
                    tables = tomllib.loads((place.base / manifest).read_text("utf-8-sig"))
                    for table in (tables["package"], tables.get("lib", {}), *tables.get("bin", ())):
                        name = table.get("name", "").replace("-", "_")
                        self.folders.setdefault(name, manifest.removesuffix("Cargo.toml"))

    def locate(self, source: str, binary: str) -> str:
        """The path in the workspace of a binary's root file, which cargo names only from its package.

        A package's binaries run together, its unit tests first, and packages run in the order of their names.
        """
        own = [self.folders[binary]] if binary in self.folders and source.startswith("src/") else []
        for folder in (*own, self._current, *(self.folders[name] for name in sorted(self.folders) if name)):
            if self._place.holds(folder + source) and (own or folder + source not in self._taken):
                self._current = folder
                self._taken.add(folder + source)
                return folder + source
        return source
