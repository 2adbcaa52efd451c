"""From bad cases to a promoted improvement."""
