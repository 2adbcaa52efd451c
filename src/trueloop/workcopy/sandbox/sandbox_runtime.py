"""The back end on Anthropic's sandbox-runtime, which uses Seatbelt on macOS and bubblewrap on Linux.

It allows and denies paths, and cannot put one in the place of another: `own_home` makes up for that. Its library is
asked for a command line, because its `srt` command has no way to leave the network open.
"""

import contextlib
import functools
import json
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trueloop.core.errors import BrokenEnvironment
from trueloop.core.secrets import secrets_in_settings
from trueloop.ecosystems.layout import read_bytes
from trueloop.runtime import process
from trueloop.workcopy.sandbox import own_home
from trueloop.workcopy.sandbox.access import Surroundings
from trueloop.workcopy.sandbox.layout import Layout, Use

PACKAGE = "@anthropic-ai/sandbox-runtime"
_OLDEST = (0, 0, 78)
_ASK = """
const { library, config, command } = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
import(library).then(async ({ SandboxManager }) => {
  SandboxManager.updateConfig(config);
  console.log(await SandboxManager.wrapWithSandbox(command, "/bin/sh"));
});
"""
_ALWAYS_THERE = (Path("/dev"), Path("/proc"))
# It lets every command write here, which would carry hidden tests from a check to an agent.
_SHARED = ("/tmp/claude", "/private/tmp/claude")
_PATTERN = re.compile(r"[*?\[\]]")
_SEATBELT = "/usr/bin/sandbox-exec"
_NAME_SERVICE = Path("/private/var/run/mDNSResponder")


@dataclass(frozen=True)
class Rules:
    """The most particular rule for a path holds, and what none covers can be read."""

    deny: Sequence[Path] = ()
    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    network: bool = False


@functools.cache
def why_unavailable() -> str | None:
    """Why it cannot be used, found by starting it."""
    package = _package()
    if not package or not shutil.which("node"):
        return "sandbox-runtime is not installed"
    version = json.loads((package / "package.json").read_bytes())["version"]
    if tuple(map(int, re.findall(r"\d+", version))) < _OLDEST:
        return f"sandbox-runtime {'.'.join(map(str, _OLDEST))} or later is not installed, only {version}"
    try:
        tried = process.run([*_words(Rules(), {}), "true"], cwd=Path("/"), env=os.environ, timeout=30, merge=True)
    except BrokenEnvironment as error:
        return str(error)
    return None if tried.code == 0 else f"sandbox-runtime does not start: {tried.stdout.strip()}"


@contextlib.contextmanager
def prefix(around: Surroundings, argv: Sequence[str], env: Mapping[str, str]) -> Iterator[list[str]]:
    """What to put before `argv`."""
    layout = Layout(around, argv, env)
    with tempfile.TemporaryDirectory(prefix="trueloop-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        variables = own_home.build(layout, env, scratch)
        yield _words(_rules(around, layout, scratch), variables)


def _rules(around: Surroundings, layout: Layout, scratch: Path) -> Rules:
    uses = dict.fromkeys((*_all_but_the_system(layout), around.checkout), Use.NONE)
    for place, mount in layout.mounts.items():
        if mount.use is Use.NONE:
            uses[place] = Use.NONE
        elif mount.source != place and not _is_harmless(place):
            uses.setdefault(place, Use.NONE)
    uses |= {mount.source.resolve(): mount.use for mount in layout.mounts.values() if mount.use is not Use.NONE}
    uses |= {(around.lender / name).resolve(): Use.READ for name in around.lent}
    uses |= {around.copy.resolve(): Use.WRITE if around.access.edit else Use.READ, scratch: Use.WRITE}

    def is_hidden_from_above(path: Path) -> bool:
        return next((uses[each] for each in path.parents if each in uses), Use.READ) is Use.NONE

    # Seatbelt's profile lets a denial inside an allowed folder outrank all else, so no rule is given that adds nothing.
    return Rules(
        deny=[path for path, use in uses.items() if use is Use.NONE and not is_hidden_from_above(path)],
        read=[path for path, use in uses.items() if use is not Use.NONE and is_hidden_from_above(path)],
        write=[path for path, use in uses.items() if use is Use.WRITE],
        network=around.access.network,
    )


def _all_but_the_system(layout: Layout) -> list[Path]:
    """Denying `/` itself would take the links with it that lead into the system, such as /etc on macOS."""
    folders = [path for path in Path("/").iterdir() if path not in _ALWAYS_THERE and not path.is_symlink()]
    return [path for path in folders if path not in layout.mounts]


def _is_harmless(replaced: Path) -> bool:
    """Nothing can stand in for a file such as /etc/pip.conf. Without a login in it, it is shown as it is."""
    return replaced.is_file() and not list(secrets_in_settings(replaced.name, read_bytes(replaced) or b""))


def _words(rules: Rules, variables: Mapping[str, str]) -> list[str]:
    for path in (*rules.deny, *rules.write):
        if _PATTERN.search(str(path)):
            raise BrokenEnvironment(f"sandbox-runtime would read {path} as a pattern; use a path without * ? [ ]")
    exports = "".join(f"export {name}={shlex.quote(value)}; " for name, value in variables.items())
    command = f'{exports}exec "$@"'
    words = shlex.split(_ask(rules, command))
    program = shutil.which(words[0])  # By our PATH. The command's may lead to what the work has written.
    if words[-2:] != ["-c", command] or words[0] == "/bin/sh" or not program:
        raise BrokenEnvironment(f"sandbox-runtime does not start: it needs {words[0]}, or has too many paths")
    if _SEATBELT in words:
        words[words.index(_SEATBELT) + 2] += _socket_rules([*rules.read, *rules.write, _NAME_SERVICE])
    return [program, *words[1:], "sh"]


def _ask(rules: Rules, command: str) -> str:
    """The library's command line for a shell command."""
    filesystem = {
        "denyRead": rules.deny,
        "allowRead": [path for path in rules.read if not _PATTERN.search(str(path))],
        "allowWrite": rules.write,
        "denyWrite": _SHARED,
    }
    # With no list of domains the network is open. With an empty one it is closed, as no proxy has been started.
    domains: dict[str, list[str]] = {} if rules.network else {"allowedDomains": []}
    config = {
        "filesystem": filesystem,
        "network": {"allowLocalBinding": True, "allowAllUnixSockets": True, **domains},
        "allowPty": True,
        "enableWeakerNetworkIsolation": rules.network,  # Go verifies certificates through macOS's trustd.
    }
    package = _package() or Path("/")
    question = {"library": (package / "dist/index.js").as_uri(), "config": config, "command": command}
    # It write-protects some names in its own folder, such as .vscode. In a copy those are ordinary work.
    stdin = json.dumps(question, default=str).encode()
    asked = process.run(["node", "-e", _ASK], cwd=package / "dist/utils", env=os.environ, timeout=60, stdin=stdin)
    if asked.code:
        raise BrokenEnvironment(f"sandbox-runtime does not start: {asked.stderr.strip()[-1000:]}")
    return asked.stdout


def _socket_rules(allowed: Iterable[Path]) -> str:
    """Seatbelt lets a command connect to a socket that it may not read, such as Docker's. The last rule holds."""
    filters = " ".join(
        f"(remote unix-socket (subpath {json.dumps(str(path), ensure_ascii=False)}))" for path in allowed
    )
    return f'\n(deny network-outbound (remote unix-socket (path-regex #"^/")))\n(allow network-outbound {filters})'


def _package() -> Path | None:
    """Where npm has installed it, found by its `srt` command."""
    program = shutil.which("srt")
    folders = Path(program).resolve().parents if program else ()
    return next((folder for folder in folders if folder.match(PACKAGE)), None)
