"""A simulated server on a simulated clock."""

import asyncio
import contextlib
import random
import selectors
import time
from types import SimpleNamespace

import pytest

from trueloop.core.results import Usage
from trueloop.evals.spec.suite import Case
from trueloop.evals.trial import Trial
from trueloop.runtime.models.server_load import ServerLoad


@pytest.fixture
def run(monkeypatch):
    """Runs a coroutine in a loop whose clock jumps over every wait, and gives the seconds that it took."""
    clock = SimpleNamespace(now=1.0)

    class Jumping(selectors.DefaultSelector):
        def select(self, timeout=None):
            clock.now += timeout
            return []

    def run(work):
        with monkeypatch.context() as patch, contextlib.closing(asyncio.SelectorEventLoop(Jumping())) as loop:
            patch.setattr(time, "monotonic", lambda: clock.now)
            loop.run_until_complete(work)
        return clock.now - 1

    return run


async def use(slots, seen, *, trials=200, timeout=30, speed=1.0):
    """Answers take 4 to 20 seconds, give or take a fifth, and the first must load the model."""
    load, server, lanes, chance = ServerLoad(1), asyncio.Semaphore(slots), asyncio.Semaphore(16), random.Random(1)

    async def one(number):
        trial, tokens = Trial(Case(), 0, ""), chance.randint(40, 200)
        seconds = tokens / 10 * chance.uniform(0.8, 1.2) / speed + 5 * (number == 0)
        with contextlib.suppress(TimeoutError):
            async with lanes, asyncio.timeout(timeout) as trial.limit, load.turn("m", trial.waiting) as turn, server:
                await asyncio.sleep(seconds)
                seen.append((seconds, load.answered(turn, Usage(0, tokens))))

    await asyncio.gather(*map(one, range(trials)))


@pytest.mark.parametrize("slots", [1, 2, 16])
def test_a_queue_times_no_case_out_and_every_slot_is_used(slots, run):
    seen = []
    took = run(use(slots, seen))
    work, reported = map(sum, zip(*seen, strict=True))
    assert len(seen) == 200
    assert took < work / slots + 150
    assert 0.9 < reported / work < 1.1


def test_a_server_that_never_answers_does_not_cost_a_timeout_for_each_case(run):
    assert run(use(16, [], trials=40, speed=0.001)) < 30 * 8
