"""What an agent gets, in any role: what it needs, what its run dir has, and what the person has granted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from trueloop.agents.driver import home
from trueloop.agents.needs import OF_EVERY_AGENT, Needs, SettingsFile, SettingsFolder
from trueloop.agents.turn import Turn
from trueloop.workcopy.sandbox import RunDir, StandIn, allowed_variables, permission


def variables_for(run_dir: RunDir, turn: Turn, needs: Needs = OF_EVERY_AGENT) -> dict[str, str]:
    """The variables that it needs, that its run dir names, and that the person has granted to every agent."""
    names = (*filter(needs.covers, turn.env), *run_dir.access.agent_env, *permission.listed_in(permission.VARIABLES))
    return {**allowed_variables(turn.env, names), **turn.given}


def _may_see(run_dir: RunDir, path: Path) -> bool:
    """A variable may move an agent's settings anywhere, but cannot uncover what the run dir hides."""
    kept = (other.resolve() for other in (run_dir.checkout, *run_dir.access.hide))
    return path.is_absolute() and not any(path.resolve().is_relative_to(other) for other in kept)


def to_lend(run_dir: RunDir, needs: Needs, env: Mapping[str, str]) -> list[SettingsFolder | SettingsFile]:
    """The settings of which it gets copies. One that does not exist can be given only in the empty home folder."""
    possible = (each for each in needs.settings if each.path.is_relative_to(home(env)) or each.path.exists())
    return [each for each in dict.fromkeys(possible) if run_dir.confined and _may_see(run_dir, each.path)]


def opened(
    run_dir: RunDir, needs: Needs = OF_EVERY_AGENT, stand_ins: Sequence[StandIn] = (), *, edit: bool = True
) -> RunDir:
    """The run dir, with what this agent needs and what the person has granted to every agent."""

    def paths(needed: Sequence[Path], variable: str) -> tuple[Path, ...]:
        return (*(path for path in needed if _may_see(run_dir, path)), *map(Path, permission.listed_in(variable)))

    access = replace(
        run_dir.access,
        read=(*run_dir.access.read, *paths(needs.read, permission.READ)),
        write=(*run_dir.access.write, *paths(needs.write, permission.WRITE)),
        stand_ins=(*run_dir.access.stand_ins, *stand_ins),
        tools=(*run_dir.access.tools, *needs.tools),
        network=True,
        edit=edit,
    )
    return replace(run_dir, access=access)
