"""Tables as people save them."""

from trueloop.tables.grids import heading
from trueloop.tables.reading import Row, read_rows

__all__ = ["Row", "heading", "read_rows"]
