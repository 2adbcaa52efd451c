"""trueloop's deciding code beside "the mean went up" and the gepa package, on a simulated system with known truth.

    python benchmarks/deciding.py [--campaigns 200] [--gepa-campaigns 20] [--first-seed 1000] [--only WORLD]

It needs `pip install gepa`, unless --gepa-campaigns is 0. Every rule gets the same seeded stream of 100 patches, of
which 70% are idle, memorised or harmful. True scores are exact, on 2,000 other cases. The stream is an assumption, and
merging and pruning are not simulated.

The worlds `count` and `time` have an objective in place of the score. There each patch meets the starting system, and
there are five patches of each kind for each of --campaigns. It exits 1 if trueloop misses one of its bars.
"""

import argparse
import math
import random
import statistics
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from trueloop.core.delta import CaseScore
from trueloop.evals.analysis.comparison import shift
from trueloop.improve.deciding import Contest
from trueloop.improve.racing import Race
from trueloop.improve.rejection import Rejected
from trueloop.improve.scoreboard import FigureBoard, Item, Scoreboard

FAMILIES, PATCHES, TRUTH = 10, 100, 2_000
SHOWN, MEMORISED = 12, 3
BIG_GAIN = 0.05


@dataclass(frozen=True)
class World:
    name: str
    chance: Callable[[random.Random], float]
    """Draws one case's chance of passing."""
    cure: float = 1.0
    """The share of its failures that a fixed case is rid of."""
    cases: int = 200
    good: float = 0.3
    budget: float = math.inf
    reads_all_train: bool = False
    """As an agent does, so that no gain on a train case counts."""


def flaky(share: float) -> Callable[[random.Random], float]:
    return lambda draw: draw.uniform(0.1, 0.9) if draw.random() < share else float(draw.random() < 0.5)


def like_tau_bench(draw: random.Random) -> float:
    """Fitted to its airline trials: a mean of 0.42, and two runs of a case differ 29% of the time."""
    return draw.betavariate(0.62, 0.85)


STANDARD = World("standard", flaky(0.15))
WORLDS = [
    STANDARD,
    replace(STANDARD, name="no-real-gain", good=0),
    replace(STANDARD, name="reads-all-train", reads_all_train=True),
    World("deterministic", flaky(0)),
    World("tau-noise", like_tau_bench, cure=0.8),
    World("tau-noise-5000-runs", like_tau_bench, cure=0.8, budget=5_000),
    replace(STANDARD, name="30-cases", cases=30),
]


@dataclass(frozen=True)
class Patch:
    fixes: Sequence[int] = ()
    breaks: Sequence[int] = ()
    memorises: bool = False


class OutOfRuns(Exception):
    pass


@dataclass
class Tally:
    """What one rule made of one campaign."""

    runs: int = 0
    judged: list[tuple[float, bool]] = field(default_factory=list)
    """Each candidate's true gain over its parent, and whether it was accepted."""
    gain: float = 0.0
    promoted: bool = False


class Simulation:
    """Cases are numbered: first those of the search, then as many test cases, then those that give the truth."""

    def __init__(self, world: World, seed: int) -> None:
        self.world, self.tally = world, Tally()
        self._draw, self._luck = random.Random(seed), random.Random(-seed - 1)
        self.searched = range(world.cases)
        self.train = [case for case in self.searched if case // FAMILIES % 7 in (0, 2, 4, 6)]
        self._total = 2 * world.cases + TRUTH
        self.systems = [[world.chance(self._draw) for _ in range(self._total)]]
        self._patches = iter([self._patch() for _ in range(PATCHES)])

    def propose(self, parent: int, shown: Sequence[int]) -> int:
        patch, chances = next(self._patches), list(self.systems[parent])
        for case in shown[:MEMORISED] if patch.memorises else patch.fixes:
            chances[case] += (1 - chances[case]) * self.world.cure
        for case in patch.breaks:
            chances[case] *= 1 - self.world.cure
        self.systems.append(chances)
        return len(self.systems) - 1

    def run(self, system: int, cases: Sequence[int]) -> list[float]:
        if self.tally.runs + len(cases) > self.world.budget:
            raise OutOfRuns
        self.tally.runs += len(cases)
        return self._scores(system, cases)

    def sample(self, scores: Mapping[int, float]) -> list[int]:
        failing = [case for case in self.train if scores[case] < 1]
        return self._luck.sample(failing, min(SHOWN, len(failing) // 2))

    def note(self, parent: int, candidate: int, accepted: bool) -> None:
        self.tally.judged.append((self._truth(candidate) - self._truth(parent), accepted))

    def finish(self, best: int) -> Tally:
        test = range(self.world.cases, 2 * self.world.cases)
        before, after = ([CaseScore(s, s == 1, 1, 1, "") for s in self._scores(each, test)] for each in (0, best))
        pairs = {str(case): pair for case, pair in enumerate(zip(before, after, strict=True))}
        self.tally.gain = self._truth(best) - self._truth(0)
        self.tally.promoted = best != 0 and shift(pairs, {}).verdict == "better"
        return self.tally

    def _scores(self, system: int, cases: Sequence[int]) -> list[float]:
        return [float(self._luck.random() < self.systems[system][case]) for case in cases]

    def _truth(self, system: int) -> float:
        return sum(self.systems[system][-TRUTH:]) / TRUTH

    def _patch(self) -> Patch:
        draw = self._draw
        if draw.random() < self.world.good:  # One in three also has a small cost.
            fixes = self._some(draw.choice((1, 1, 1, 2, 3)), draw.uniform(0.1, 0.9))
            return Patch(fixes, self._some(FAMILIES, 0.005 * (draw.random() < 1 / 3)))
        kind = draw.choice(("idle", "idle", "memorised", "harmful"))
        if kind == "harmful":  # It does fix what it was meant to.
            return Patch(self._some(1, draw.uniform(0.1, 0.4)), self._some(FAMILIES, draw.uniform(0.04, 0.12)))
        return Patch(memorises=kind == "memorised")

    def _some(self, families: int, share: float) -> list[int]:
        chosen = self._draw.sample(range(FAMILIES), families)
        members = (case for family in chosen for case in range(family, self._total, FAMILIES))
        return [case for case in members if self._draw.random() < share] if share else []


def mean_went_up(simulation: Simulation) -> int:
    best, scores = 0, simulation.run(0, simulation.searched)
    try:
        for _ in range(PATCHES):
            candidate = simulation.propose(best, simulation.sample(dict(enumerate(scores))))
            new = simulation.run(candidate, simulation.searched)
            simulation.note(best, candidate, sum(new) > sum(scores))
            if sum(new) > sum(scores):
                best, scores = candidate, new
    except OutOfRuns:
        pass
    return best


def trueloop(simulation: Simulation) -> int:
    def run(system: str, cases: Sequence[str]) -> dict[str, float]:
        return dict(zip(cases, simulation.run(int(system), list(map(int, cases))), strict=True))

    train = set(simulation.train)
    items = {str(n): Item(str(n % FAMILIES), "train" if n in train else "validation") for n in simulation.searched}
    board, best = Scoreboard(items, run), 0
    board.at_least(2, "0", list(items))
    try:
        for _ in range(PATCHES):
            shown = simulation.sample({int(case): score for case, score in board.means(str(best)).items()})
            candidate = simulation.propose(best, shown)
            seen = set(map(str, simulation.train if simulation.world.reads_all_train else shown))
            try:
                Contest(board, str(best), str(candidate), seen).improves()
            except Rejected:
                simulation.note(best, candidate, False)
            else:
                simulation.note(best, candidate, True)
                board.adopt(str(candidate), str(best))
                best = candidate
    except OutOfRuns:
        pass
    return best


def real_gepa(simulation: Simulation) -> int:
    """With its defaults, and our stream of patches in place of its reflecting model."""
    import gepa

    proposed: list[tuple[int, int]] = []

    class Adapter:
        def evaluate(self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False) -> Any:
            scores = simulation.run(int(candidate["system"]), batch)
            return gepa.EvaluationBatch(outputs=batch, scores=scores, trajectories=batch if capture_traces else None)

        def make_reflective_dataset(self, candidate: Any, eval_batch: Any, components_to_update: Any) -> Any:
            return {"system": [{"case": case} for case in eval_batch.outputs]}

        def propose_new_texts(self, candidate: Any, reflective_dataset: Any, components_to_update: Any) -> Any:
            parent = int(candidate["system"])
            proposed.append((parent, simulation.propose(parent, [row["case"] for row in reflective_dataset["system"]])))
            return {"system": str(proposed[-1][1])}

    class Quiet:
        def log(self, message: str) -> None: ...

    validation = [case for case in simulation.searched if case not in simulation.train]

    def enough(state: Any) -> bool:
        spent = simulation.tally.runs + len(validation) + 6 > simulation.world.budget
        return spent or len(proposed) >= PATCHES or state.i > 20 * PATCHES

    result = gepa.optimize(
        {"system": "0"}, simulation.train, validation, adapter=Adapter(), stop_callbacks=enough, logger=Quiet()
    )
    kept = {int(candidate["system"]) for candidate in result.candidates}
    for parent, candidate in proposed:
        simulation.note(parent, candidate, candidate in kept)
    return int(result.best_candidate["system"])


ITEMS = {str(n): Item(str(n % FAMILIES), "train" if n // FAMILIES % 7 % 2 == 0 else "validation") for n in range(200)}
TRAIN = {case for case, item in ITEMS.items() if item.split == "train"}
Judged = tuple[bool, int]
"""Whether a patch was accepted, and the case runs that it took."""


def with_a_count(kind: str, draw: random.Random) -> Judged:
    """A verifier has two false alarms a page on average. On 15% of pages, one more comes and goes."""
    before = {case: int(draw.expovariate(0.4)) for case in ITEMS}
    wavering = {case for case in ITEMS if draw.random() < 0.15}
    families = {str(family) for family in draw.sample(range(FAMILIES), draw.choice((2, 5, FAMILIES)))}

    def patched(case: str, alarms: int) -> int:
        if kind == "memorised":
            return 0 if case in TRAIN else alarms
        share = 0.1 * FAMILIES / len(families) * (ITEMS[case].family in families)
        cured = sum(draw.random() < share for _ in range(alarms))
        if kind == "harmful":  # It cures a tenth of them, and raises twice as many.
            return alarms - cured + (draw.random() < 0.4)
        return alarms - cured if kind == "10% gain" else alarms

    systems, runs = {"parent": before, str(draw.random()): {case: patched(case, before[case]) for case in ITEMS}}, []

    def run(system: str, cases: Sequence[str]) -> dict[str, float]:
        runs.extend(cases)
        return {case: -systems[system][case] - (case in wavering and draw.random() < 0.5) for case in cases}

    board = FigureBoard(ITEMS, run, room={case for case in ITEMS if before[case] or case in wavering})
    board.at_least(2, "parent", list(ITEMS))
    runs.clear()
    return _accepts(lambda: Contest(board, *systems, seen=TRAIN).improves()), len(runs)


def with_a_time(kind: str, draw: random.Random) -> Judged:
    """Trials vary by 15%, and one in fifty takes thrice as long. Load drifts, and each process has its own speed."""
    usual = {case: draw.lognormvariate(0, 0.7) for case in ITEMS}
    factor = {"10% gain": 0.9, "harmful": 1.05}.get(kind, 1)
    candidate, speeds, runs, load = str(draw.random()), dict[str, float](), list[str](), 0.0

    def run(system: str, cases: Sequence[str]) -> float:
        nonlocal load
        runs.extend(cases)
        load = 0.95 * load + draw.gauss(0, 0.05)
        speed = speeds.setdefault(system, draw.lognormvariate(0, 0.02)) * (factor if system == candidate else 1)
        cached = TRAIN if kind == "memorised" and system == candidate else ()
        trials = (
            usual[c] * draw.lognormvariate(0, 0.15) * (1 + 2 * (draw.random() < 0.02)) for c in cases if c not in cached
        )
        return -speed * math.exp(load) * sum(trials)

    unseen = [case for case in ITEMS if case not in TRAIN]
    return _accepts(lambda: Race(run, speeds.clear).improves("parent", candidate, unseen)), len(runs)


def _accepts(judge: Callable[[], object]) -> bool:
    try:
        judge()
    except Rejected:
        return False
    return True


OBJECTIVES = {"count": with_a_count, "time": with_a_time}


def objective_misses(name: str, seeds: range) -> Iterator[str]:
    print(f"\n| {name} | accepted % | case runs a decision |\n|---|---|---|")
    for kind in ("idle", "memorised", "harmful", "10% gain"):
        judged = [OBJECTIVES[name](kind, random.Random(f"{kind} {seed}")) for seed in seeds]
        accepted, runs = (statistics.fmean(column) for column in zip(*judged, strict=True))
        print(f"| {kind} | {100 * accepted:.1f} | {runs:.0f} |", flush=True)
        if accepted < 0.9 if kind == "10% gain" else accepted > 0.01:
            yield f"{name}: {100 * accepted:.1f}% of the patches of the kind '{kind}' were accepted"


def figures(tallies: Sequence[Tally]) -> dict[str, float]:
    judged = [pair for tally in tallies for pair in tally.judged]

    def mean(values: Iterator[float]) -> float:
        return statistics.fmean(list(values) or [math.nan])

    return {
        "bad accepted %": 100 * mean(accepted for gain, accepted in judged if gain <= 0),
        "accepts that are bad %": 100 * mean(gain <= 0 for gain, accepted in judged if accepted),
        "5-point gains found %": 100 * mean(accepted for gain, accepted in judged if gain >= BIG_GAIN),
        "case runs a decision": sum(tally.runs for tally in tallies) / len(judged),
        "true gain": 100 * mean(tally.gain for tally in tallies),
        "± (standard error)": 100 * statistics.stdev(tally.gain for tally in tallies) / math.sqrt(len(tallies)),
        "promoted %": 100 * mean(tally.promoted for tally in tallies),
        "falsely %": 100 * mean(tally.promoted and tally.gain <= 0 for tally in tallies),
    }


def missed(world: World, ours: Mapping[str, float], naive: Mapping[str, float]) -> list[str]:
    bars = {"false promotions at most 5%": ours["falsely %"] <= 5}
    if world is STANDARD:
        bars |= {
            "at most 2% of bad candidates accepted": ours["bad accepted %"] <= 2,
            "at least 85% of 5-point gains found": ours["5-point gains found %"] >= 85,
            "at least 95% of mean-up's true gain": ours["true gain"] >= 0.95 * naive["true gain"],
            "at most 60% of its case runs": ours["case runs a decision"] <= 0.6 * naive["case runs a decision"],
        }
    return [f"{world.name}: {bar}" for bar, held in bars.items() if not held]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--campaigns", type=int, default=200)
    parser.add_argument("--gepa-campaigns", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000, help="The rule was tuned on seeds below 1000.")
    parser.add_argument("--only", action="append", choices=[*(world.name for world in WORLDS), *OBJECTIVES])
    options = parser.parse_args()
    counts = {mean_went_up: options.campaigns, real_gepa: options.gepa_campaigns, trueloop: options.campaigns}
    misses = []
    for world in (world for world in WORLDS if not options.only or world.name in options.only):
        found = {}
        for rule in filter(counts.get, counts):
            simulations = (Simulation(world, options.first_seed + number) for number in range(counts[rule]))
            found[rule] = figures([simulation.finish(rule(simulation)) for simulation in simulations])
        print(f"\n| {world.name} | {' | '.join(found[trueloop])} |\n|{'---|' * (len(found[trueloop]) + 1)}")
        for rule, row in found.items():
            cells = ("none" if math.isnan(value) else f"{value:.1f}" for value in row.values())
            print(f"| {rule.__name__.replace('_', ' ')} | {' | '.join(cells)} |", flush=True)
        misses += missed(world, found[trueloop], found[mean_went_up])
    for name in (name for name in OBJECTIVES if not options.only or name in options.only):
        misses += objective_misses(name, range(options.first_seed, options.first_seed + 5 * options.campaigns))
    for miss in misses:
        print(f"missed: {miss}")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
