"""Starting the system under test from a candidate's own snapshot."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Mapping

from trueloop.core.errors import BrokenEnvironment, TrueloopError
from trueloop.core.secrets import is_word, spellings
from trueloop.evals.cluster import Cluster, ClusterFailure
from trueloop.evals.run.trials import LOAD_SECONDS, Attempts, load, open_trials, secrets_of
from trueloop.evals.site import Site
from trueloop.evals.spec.improve import Improve
from trueloop.evals.spec.masking import masked, named_variables
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.version import SuiteVersion
from trueloop.evals.usecases import code_digests
from trueloop.improve.sealing import SealedProject
from trueloop.workcopy.sandbox import RunDir, withheld_variables

Secrets = list[tuple[str, str]]
"""Each spelling of each secret, and the mask that stands for it."""


class CannotStart(BrokenEnvironment):
    """The system does not start. For a candidate whose parent does, this is the candidate's fault."""


def improve_block(suite_version: SuiteVersion) -> Improve:
    spec = suite_version.suite.improve
    assert spec, "a suite without one is refused before a campaign begins"
    return spec


def secrets_to_mask(project: SealedProject, suite_version: SuiteVersion) -> Secrets:
    """What is masked in everything that a campaign stores. A plain word that the cases use is no secret."""
    included = (each for each in project.secrets if not (is_word(each) and suite_version.cases.mention(each)))
    return spellings([*secrets_of(suite_version, project.suite_folder, os.environ), *included])


def in_setting(suite_version: SuiteVersion, setting: str) -> SuiteVersion:
    """The suite as one of `improve.settings` varies it. The empty name varies nothing."""
    if not setting:
        return suite_version
    variation, suite = improve_block(suite_version).settings[setting], suite_version.suite
    target = suite.target
    if variation.model and target.model:
        target = target.model_copy(update={"model": target.model.model_copy(update={"name": variation.model})})
    return suite_version.but(timeout=variation.timeout or suite.timeout, target=target)


@dataclasses.dataclass(frozen=True)
class SystemLauncher:
    project: SealedProject
    suite_version: SuiteVersion
    campaign: str
    secrets: Secrets
    cluster: Cluster | None = None

    async def start(self, snapshot: str, setting: str, stack: contextlib.AsyncExitStack, seconds: float) -> Attempts:
        """The system runs until `stack` is closed. Raises `CannotStart`, or `TimeoutError` once `seconds` are up."""
        project, spec = self.project, improve_block(self.suite_version)
        # Each start loads the scorers again from the user's folder, where they may have been edited.
        code_digests.require_judges(self.suite_version, project.suite_folder, self.campaign)
        began = time.monotonic()
        ours = {name: value for name, value in os.environ.items() if name not in ("TRUELOOP_DB", "TRUELOOP_HOME")}
        varied = spec.settings[setting].env if setting else {}
        env = {**ours, **varied}
        names = [*_variables_of(self.suite_version.suite), *spec.env, *varied]
        copy = stack.enter_context(project.work_copies.copy("system", reuse=True))
        run_dir = dataclasses.replace(project.for_system(copy, snapshot), withheld=withheld_variables(ours, names))
        if spec.load:
            self._load(spec.load, run_dir, env, began + seconds)
        folder = run_dir.folder / run_dir.root
        site = Site(folder, project.suite_folder, run_dir.prepare(env), run_dir.confine, project.unseen_vars)
        suite_version = in_setting(self.suite_version, setting)
        try:
            if self.cluster:
                shipment = project.shipment(snapshot, varied, names)
                return await stack.enter_async_context(self.cluster.open(suite_version, shipment))
            return await stack.enter_async_context(open_trials(suite_version, site))
        except ClusterFailure:
            raise
        except TrueloopError as error:
            cause = str(error).replace(str(run_dir.folder), str(run_dir.checkout))
            raise CannotStart(masked(cause, self.secrets)) from None

    def _load(self, command: str, run_dir: RunDir, env: Mapping[str, str], deadline: float) -> None:
        try:
            load(command, run_dir, env, max(0.0, min(LOAD_SECONDS, deadline - time.monotonic())), self.secrets)
        except BrokenEnvironment as error:
            if time.monotonic() >= deadline:
                raise TimeoutError from None
            raise CannotStart(str(error)) from None


def _variables_of(suite: Suite) -> list[str]:
    """The variables that the suite itself hands to its system."""
    commands = (suite.dev, suite.target.mcp)
    return [*named_variables(suite, os.environ), *(name for each in commands if each for name in each.env)]
