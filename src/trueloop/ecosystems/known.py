"""The ecosystems. To add one, write a package like `go`, and list it here and in `toolchains.py`."""

from trueloop.ecosystems.ecosystem import Ecosystem
from trueloop.ecosystems.go import ecosystem as go
from trueloop.ecosystems.maven import ecosystem as maven
from trueloop.ecosystems.node import ecosystem as node
from trueloop.ecosystems.python import ecosystem as python
from trueloop.ecosystems.rust import ecosystem as rust

ECOSYSTEMS: tuple[Ecosystem, ...] = (python, node, go, rust, maven)
