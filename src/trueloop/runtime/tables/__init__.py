"""Tables as people save them."""

from trueloop.runtime.tables.grids import heading
from trueloop.runtime.tables.reading import Row, read_rows

__all__ = ["Row", "heading", "read_rows"]
