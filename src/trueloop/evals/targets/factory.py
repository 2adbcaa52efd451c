"""From a suite's `target` to the target. Every kind is named here once, and imported only when a suite uses it."""

from contextlib import AbstractAsyncContextManager

from trueloop.core.extras import needs
from trueloop.evals.site import RunSecrets, Site
from trueloop.evals.spec.suite import Suite
from trueloop.evals.targets.base import Target
from trueloop.evals.targets.filling import RunValues
from trueloop.evals.targets.steps import Stepper


def open_target(
    suite: Suite, site: Site, values: RunValues, secrets: RunSecrets
) -> AbstractAsyncContextManager[Target | Stepper]:
    spec = suite.target
    if spec.python:
        from trueloop.evals.targets import python

        return python.open_target(spec.python, suite, site)
    if spec.command:
        from trueloop.evals.targets import command

        return command.open_target(spec.command, values.port, suite, site)
    if spec.recorded:
        from trueloop.evals.targets import recorded

        return recorded.open_target(spec.recorded, site.folder, suite.repeats)
    if spec.http:
        with needs("http", "an HTTP target"):
            from trueloop.evals.targets import http

        return http.open_target(values.filled(spec.http), site.folder, site.rate_limiter)
    if spec.mcp:
        from trueloop.evals.targets import mcp

        return mcp.open_target(values.filled(spec.mcp), site, secrets)
    if spec.browser:
        from trueloop.evals.targets import browser

        return browser.open_target(values.filled(spec.browser), site, secrets)
    if spec.model:
        from trueloop.evals.targets import model

        return model.open_target(values.filled(spec.model), suite, site, secrets)
    if spec.agent:
        from trueloop.evals.targets import agent

        # Variables are not filled in: the brief goes to a model, and the agent is given those that the suite names.
        return agent.open_target(spec.agent.run, values.with_port(spec.agent.about or ""), suite, site, secrets)
    if spec.content:
        from trueloop.evals.targets import content

        return content.open_target(spec.content, site.folder)
    raise NotImplementedError(f"the target '{spec.kind}' has no branch in {__name__}")
