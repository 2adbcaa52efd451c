from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command, config
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.results import Evidence, Result, Status, Usage
from trueloop.ledger import EventKind, Home, Ledger, schema


def test_a_result_comes_back_whole_and_is_kept_once(ledger):
    run = ledger.begin("run", "project", "套件.yaml", {"nul": "\0"})
    evidence = (Evidence("equals", "差一点\0", "detail"),)
    result = Result("案例", Status.PARTIAL, 0.5, evidence, "f", "train", 2, 1, 0.25, Usage(3, 4, 0.5), {"a": "\0"}, {})
    ledger.record(run.id, [result, Result("案例", Status.PASSED, 1, trial=1)])
    assert list(ledger.results(run.id)) == [result]
    assert ledger.entry(run.id[:7]).data == {"nul": "\0"}


def test_results_are_paged_and_filtered(ledger):
    run = ledger.begin("run", "p", "s", {}).id
    statuses = [Status.FAILED if n % 1000 == 7 else Status.PASSED for n in range(4100)]
    ledger.record(run, (Result(f"c_{n}", status, family=f"f{n % 2}") for n, status in enumerate(statuses)))
    assert [r.case for r in ledger.results(run, skip=5)] == [f"c_{n}" for n in range(5, 4100)]
    first = ledger.result_page(run, 3, statuses=["failed"])
    rest = ledger.result_page(run, 3, statuses=["failed"], after=first[-1][0])
    assert [r.case for _, r in first + rest] == ["c_7", "c_1007", "c_2007", "c_3007", "c_4007"]
    assert [r.case for _, r in ledger.result_page(run, 2, family="f1", text="C_409")] == ["c_409", "c_4091"]
    assert ledger.result_page(run, 2, text="%") == []
    assert ledger.extent(run) == (0, 4100)


def test_entries_are_paged_in_both_directions(ledger):
    ids = [ledger.begin(kind, "p", "s", {}).id for kind in ("run", "loop", "check", "run")]
    ledger.begin("run", "p", "s", {}, parent=ids[1])
    assert [e.id for e in ledger.entries(after=ids[2])] == [ids[1], ids[0]]
    assert [e.id for e in ledger.entries(after=ids[0], oldest_first=True, kind=("run", "check"))] == ids[2:]
    assert (ledger.count(kind="run"), ledger.count(parent=ids[1])) == (2, 1)


def test_a_workspace_reaches_nothing_outside_it(ledger):
    alpha, beta = ledger.within("alpha"), ledger.within("beta")
    for own, other in ((alpha, beta), (ledger, beta), (beta, alpha)):
        entry = own.begin("run", "p", "s", {})
        own.write(entry.id, EventKind("note", str), "private")
        own.record(entry.id, [Result("c", Status.PASSED)])
        own.add_version("suite", entry.id, "s", {})
        digest = own.put_blob(entry.id.encode())
        assert own.find(entry.id).id == entry.id and own.blob(digest) == entry.id.encode()
        assert other.find(entry.id) is None and entry.id not in [e.id for e in other.entries()]
        assert other.extent(entry.id) == (0, 0) and not other.has_blob(digest)
        assert other.version("suite", entry.id, "s") is None
    assert len(ledger.entries()) == 1
    with pytest.raises(InputError):
        ledger.entry("alpha/")


def test_what_is_written_atomically_is_all_or_nothing(ledger):
    with pytest.raises(ZeroDivisionError), ledger.atomically("x"):
        ledger.write(ledger.begin("run", "p", "s", {}).id, EventKind("note", int), 1)
        raise ZeroDivisionError
    assert ledger.entries() == []


def test_writers_on_two_connections_take_turns(ledger, database):
    second = Ledger(database)
    with ThreadPoolExecutor(8) as pool:
        made = pool.map(lambda n: (ledger, second)[n % 2].add_version("suite", "p", "s", n).number, range(24))
        assert sorted(made) == list(range(1, 25))
    second.database.close()


def test_the_migrations_make_the_schema(ledger):
    with ledger.database.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"compare_type": False})
        assert compare_metadata(context, schema.metadata) == []


def test_a_ledger_of_the_first_release_opens_whole(database):
    engine = sa.create_engine(database.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(Path(schema.__file__).with_name("migrations")))
        command.upgrade(settings, "0001")
        connection.exec_driver_sql(
            "INSERT INTO entries (id, kind, state, project, subject, data, started)"
            " VALUES ('run-1', 'run', 'passed', 'p', 's', '{}', 0)"
        )
        connection.exec_driver_sql("INSERT INTO events (entry, at, kind, key, data) VALUES ('run-1', 0, 'n', 'k', '7')")
    ledger = Ledger(database)
    assert [(e.id, e.state) for e in ledger.entries()] == [("run-1", "passed")]
    assert [event.data for event in ledger.events("run-1")] == [7]
    ledger.database.close()
    with engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(BrokenEnvironment, match="newer trueloop"):
        Ledger(database)
    engine.dispose()


def test_running_work_that_nobody_claims_was_interrupted(tmp_path):
    home = Home(tmp_path)
    entry = home.ledger.begin("run", "p", "s", {})
    with home.claim(entry.id):
        assert home.state_of(entry) == "running"
    assert home.state_of(entry) == "interrupted"
