"""Product code as experiments see it: its statements, which of them changed, and the probes and faults that fit them.

`dialects.py` has all that differs between Python, JavaScript and Go, but for the probes.
"""

from trueloop.ecosystems.faults.difference import changed_lines
from trueloop.ecosystems.faults.outline import Outline, Statement, outline_of
from trueloop.ecosystems.faults.planting import Fault, faults_in, spread

__all__ = ["Fault", "Outline", "Statement", "changed_lines", "faults_in", "outline_of", "spread"]
