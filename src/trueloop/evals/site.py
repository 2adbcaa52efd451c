"""Where a run takes place, and the secrets that it knows of."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trueloop.core.backoff import RateLimiter
from trueloop.core.secrets import spellings
from trueloop.evals.trace import Judgement

Confine = Callable[[Sequence[str], Mapping[str, str]], Sequence[str]]
"""From a command line of the system under test, and its variables, to the one that is run."""
StoredJudgements = Mapping[tuple[str, int, str], Judgement]
"""By case, trial number and key."""


def unconfined(argv: Sequence[str], env: Mapping[str, str]) -> Sequence[str]:
    return argv


@dataclass(frozen=True)
class Site:
    """The folders and the environment of a run."""

    folder: Path
    """Where the system under test is. Its paths start here, and its commands run here."""
    suite_folder: Path
    """Where the scorers' code and files are. It differs from `folder` when the system is a snapshot."""
    env: Mapping[str, str]
    confine: Confine = unconfined
    """Applied to every process of the system under test, and to none of a scorer."""
    unseen_vars: frozenset[str] = frozenset()
    """Those of a case's `vars` that scorers get, and the system's own code does not."""
    rate_limiter: RateLimiter | None = None
    """Given when other machines, or other runs, send requests under the same limit."""
    judgements: StoredJudgements = field(default_factory=dict)
    """Those that need not be asked for again."""


class RunSecrets:
    """The values that are masked in all that a run stores. A target adds those that it comes by, such as a cookie."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = list(values)
        self.masks = spellings(self._values)
        """Each way to spell each of them, and the text that replaces it."""

    def add(self, values: Iterable[str]) -> None:
        if new := [value for value in values if value not in self._values]:
            self._values += new
            self.masks = spellings(self._values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)
