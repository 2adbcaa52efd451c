"""The ecosystems. To add one, write a module that meets `Ecosystem` and list it here."""

from trueloop.projects import go, maven, node, python, rust
from trueloop.projects.ecosystem import Ecosystem

ECOSYSTEMS: tuple[Ecosystem, ...] = (python, node, go, rust, maven)
