"""The candidates that no other beats in everything, and drawing a parent from them."""

import random
from collections.abc import Mapping
from dataclasses import dataclass

from trueloop.improve.scoreboard import TINY

# Cost and time are measured once, on a machine that has other work. Smaller differences are not told apart.
_COST_SHARE = 0.1
_TIME_SHARE = 0.5
_TIME_SECONDS = 0.25


@dataclass(frozen=True)
class Performance:
    """A system's figures on the cases of the search. `usd` and `seconds` are means for one trial."""

    score: float
    families: Mapping[str, float]
    usd: float = 0.0
    seconds: float = 0.0
    objective: float | None = None
    """The value of the suite's objective, if it has one."""

    def leads(self, other: "Performance") -> list[str]:
        """What it is clearly better at."""
        ahead = [name or "score" for name, score in self.families.items() if score > other.families[name] + TINY]
        cheaper = other.usd > self.usd * (1 + _COST_SHARE) + TINY
        quicker = other.seconds > self.seconds * (1 + _TIME_SHARE) + _TIME_SECONDS
        return [*ahead, *["cost"] * cheaper, *["latency"] * quicker]


def front(profiles: Mapping[str, Performance], keep: str) -> list[str]:
    """The names that no other beats in everything. Of equals, `keep` stays, or else the later."""
    names = [*(name for name in profiles if name != keep), keep]

    def beaten(place: int) -> bool:
        own = profiles[names[place]]
        rivals = ((at, profiles[name]) for at, name in enumerate(names) if at != place)
        return any(not own.leads(rival) and (at > place or rival.leads(own)) for at, rival in rivals)

    return [name for place, name in enumerate(names) if name == keep or not beaten(place)]


def draw(profiles: Mapping[str, Performance], best: str, seed: str) -> str:
    """A parent: the best three times in four, and otherwise another, the likelier the more it leads in."""
    chance = random.Random(seed)
    others = {name: len(own.leads(profiles[best])) for name, own in profiles.items()}
    if not any(others.values()) or chance.random() < 0.75:
        return best
    return chance.choices(list(others), list(others.values()))[0]
