"""Adding trueloop's stop hook to an agent CLI's settings, and taking it out again."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.runtime.files import replace_file

# Ours whatever the path of the program and whichever contract it names, so that a new one replaces the old.
_OURS = re.compile(r"""trueloop['"]? hook stop\b""")


@dataclass(frozen=True, slots=True)
class Installed:
    path: Path
    advice: str
    """What the user still has to do, or to know."""


@dataclass(frozen=True, slots=True)
class _HookPlace:
    file: str
    event: str
    ticks_per_second: int
    advice: str


_PLACES = {
    # The local file is the one that is not shared with the team, whose machines may not have this command.
    "claude": _HookPlace(
        ".claude/settings.local.json",
        "Stop",
        1,
        "Start a new Claude Code conversation in this folder. With --bare or disableAllHooks it runs no hooks.",
    ),
    "codex": _HookPlace(
        ".codex/hooks.json",
        "Stop",
        1,
        "Codex skips the hook, silently, until you trust this project and then the hook: type /hooks in Codex.",
    ),
    "gemini": _HookPlace(
        ".gemini/settings.json",
        "AfterAgent",
        1000,
        "Start a new Gemini conversation in this folder, and trust the folder: it runs no hooks in any other.",
    ),
}
HOOK_AGENTS = tuple(_PLACES)


def install_hook(agent: str, *, project: Path, command: str, timeout_seconds: int) -> Installed:
    """Leave exactly one hook of ours in the project's settings."""
    place = _place(agent)
    path = project / place.file
    settings = _load(path, place.event)
    before = json.dumps(settings)
    hook = {"type": "command", "command": command, "timeout": timeout_seconds * place.ticks_per_second}
    groups = settings.setdefault("hooks", {}).setdefault(place.event, [])
    groups[:] = [*_without_ours(groups, command), {"hooks": [hook]}]
    if json.dumps(settings) != before:
        _save(path, settings)
    return Installed(path, place.advice)


def remove_hook(agent: str, *, project: Path, command: str = "") -> Path | None:
    """Take our hook out. Returns the file that held it, or None if there was none."""
    place = _place(agent)
    path = project / place.file
    settings = _load(path, place.event)
    groups = settings.get("hooks", {}).get(place.event, [])
    kept = _without_ours(groups, command)
    if kept == groups:
        return None
    groups[:] = kept
    if not kept:
        del settings["hooks"][place.event]
    if not settings["hooks"]:
        del settings["hooks"]
    _save(path, settings)
    return path


def _place(agent: str) -> _HookPlace:
    if agent not in _PLACES:
        raise InputError(f"there is no stop hook for {agent!r}; choose one of {', '.join(_PLACES)}")
    return _PLACES[agent]


def _without_ours(groups: list[dict[str, Any]], command: str) -> list[dict[str, Any]]:
    def ours(hook: dict[str, Any]) -> bool:
        theirs = str(hook.get("command"))
        return theirs == command or bool(_OURS.search(theirs))

    kept = []
    for group in groups:
        hooks = group.get("hooks", [])
        if not any(map(ours, hooks)):
            kept.append(group)
        elif others := [hook for hook in hooks if not ours(hook)]:
            kept.append({**group, "hooks": others})
    return kept


def _load(path: Path, event: str) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        settings = json.loads(data) if data.strip() else {}
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not plain JSON, and was left as it is: {error}") from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    groups: Any = hooks.get(event, []) if isinstance(hooks, dict) else None
    if not (_objects(groups) and all(_objects(group.get("hooks", [])) for group in groups)):
        raise InputError(
            f'{path} was left as it is: it should look like {{"hooks": {{"{event}": [{{"hooks": […]}}]}}}}'
        )
    return dict(settings)


def _objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _save(path: Path, settings: dict[str, Any]) -> None:
    """Write the settings, or remove the file if none are left. A link stays, since the user made it."""
    try:
        if not settings and not path.is_symlink():
            path.unlink()
            return
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
        replace_file(path, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise BrokenEnvironment(f"cannot write {path}: {error.strerror}") from None
