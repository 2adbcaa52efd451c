"""How long work tells whoever started it what is going on."""


class ProgressListener:
    """The base of every listener, which ignores what it is told. A job adds its own methods in a subclass."""

    def doing(self, what: str) -> None:
        """The step that has just begun."""

    def warn(self, message: str) -> None:
        """Something that the user should know, and that does not stop the work."""
