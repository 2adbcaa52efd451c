"""A copy that holds one scenario's files, and in which its checks can be run any number of times."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trueloop.ecosystems import commands
from trueloop.ecosystems.check import Check
from trueloop.ecosystems.invocation import Order
from trueloop.experiments.checks import CheckRun, run_check
from trueloop.experiments.environments import Packages
from trueloop.experiments.settings import LONGEST_SECONDS, RunSettings
from trueloop.workcopy.git import Copy
from trueloop.workcopy.sandbox import RunDir


@dataclass(frozen=True)
class Bench:
    settings: RunSettings
    copy: Copy
    run_dir: RunDir
    env: Mapping[str, str]
    masked: Sequence[str]
    packages: Packages

    def set_up(self) -> CheckRun | None:
        """Run the setup command, if there is one, and give its run if that fails."""
        if not self.settings.setup:
            return None
        online = dataclasses.replace(self.run_dir, access=dataclasses.replace(self.run_dir.access, network=True))
        check = Check(run=self.settings.setup)
        run = run_check(online, "setup", check, env=self.env, timeout=LONGEST_SECONDS, masked=self.masked)
        return None if run.succeeded else run

    def run(
        self,
        name: str,
        only: Sequence[str] = (),
        *,
        order: Order | None = None,
        timeout: float | None = None,
        most_bytes: int | None = None,
    ) -> CheckRun:
        """Run a check, or at least those of its tests in `only`. `most_bytes` limits each process's memory."""
        settings = self.settings
        check = narrowed(settings, self.run_dir.checkout, name, only) or settings.checks[name]
        if order:
            tests = [test.removeprefix(f"{name}: ") for test in order.tests if test != name]
            order = dataclasses.replace(order, tests=tests)
        return run_check(
            self.run_dir,
            name,
            check,
            env=self.env,
            timeout=timeout or settings.timeouts[name],
            masked=self.masked,
            known=settings.known_ids,
            order=order,
            most_bytes=most_bytes,
        )

    def write(self, path: str, content: bytes) -> None:
        """Replace a file. Its time moves on by whole seconds, or a cache of bytecode would take it for the last."""
        file = self.copy.folder / path
        earlier = file.lstat().st_mtime if os.path.lexists(file) else 0
        self.copy.lay({path: content})
        later = max(file.stat().st_mtime, earlier + 1)
        os.utime(file, (later, later))


def narrowed(settings: RunSettings, checkout: Path, name: str, cases: Sequence[str]) -> Check | None:
    """The check, narrowed to at least these tests. None if its runner cannot be asked for that."""
    check = settings.checks[name]
    command = commands.focus(check.run, [case.removeprefix(f"{name}: ") for case in cases], checkout / settings.root)
    return check.model_copy(update={"run": command}) if command else None
