import pytest

from trueloop.core.errors import InputError
from trueloop.ledger import RUNNING, EntryKind, EventKind, Home, Lifecycle

JOB, STEP = EntryKind("job", dict), EventKind("step", int)


@pytest.fixture
def jobs(tmp_path):
    return Lifecycle(Home(tmp_path), JOB, "/shop", "spec.yaml")


def state(jobs, entry):
    return jobs.home.state_of(jobs.home.ledger.entry(entry.id))


def test_work_that_ends_without_finishing_is_interrupted(jobs):
    with jobs.begin({}) as entry:
        assert state(jobs, entry) == RUNNING
    assert state(jobs, entry) == "interrupted"
    assert jobs.to_resume(lambda found: found.state == RUNNING) == entry


def test_a_second_command_is_told_what_to_wait_for(jobs):
    with jobs.alone(), jobs.begin({}) as entry:
        second = jobs.alone(patience=0)
        with pytest.raises(InputError, match=f"trueloop wait {entry.id}"), second:
            pass


def test_nothing_to_resume_says_why(jobs):
    with pytest.raises(InputError, match="none was started"):
        jobs.to_resume(lambda _: True)
    entry = jobs.record({}, (), "not_done")
    with pytest.raises(InputError, match=f"{entry.id}, is not done"):
        jobs.to_resume(lambda _: False)


@pytest.mark.parametrize(("steps", "after"), [(0, "stalled"), (1, "interrupted")])
def test_a_resume_that_is_refused_before_it_records_anything_keeps_the_state(jobs, steps, after):
    entry = jobs.record({}, (), "stalled")
    with pytest.raises(InputError), jobs.resume(entry):
        for step in range(steps):
            jobs.home.ledger.write(entry.id, STEP, step)
        raise InputError("refused")
    assert state(jobs, entry) == after


def test_work_in_a_servers_workspace_leaves_no_lock_file(jobs):
    home = jobs.home.within("shop")
    before = list((home.path / "locks").iterdir())
    assert Lifecycle(home, JOB, "/", "page").record({}, (), "clean").state == "clean"
    assert list((home.path / "locks").iterdir()) == before
