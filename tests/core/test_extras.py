import shlex
import tomllib
from pathlib import Path

import pytest

from trueloop.core.extras import command_for

EXTRAS = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.parametrize("extra", ["browser", "entailment", "models", "otel", "postgres", "server"])
def test_an_install_hint_names_the_packages_and_never_trueloop(extra):
    def packages(name):
        for wanted in EXTRAS[name]:
            yield from packages(wanted[9:-1]) if wanted.startswith("trueloop[") else [wanted]

    assert {word for word in shlex.split(command_for(extra)) if ">=" in word} == set(packages(extra))
    assert "trueloop[" not in command_for(extra)
