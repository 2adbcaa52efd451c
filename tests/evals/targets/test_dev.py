import asyncio
import os
import signal
import subprocess
import sys

import pytest

from trueloop import BrokenEnvironment, InputError
from trueloop.evals.spec.targets import Dev
from trueloop.evals.targets import dev

from support.outside import eventually, has_ended, pid_in

pytestmark = pytest.mark.slow

APP = """\
import os, pathlib, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        os.write(1, f"asked for {self.path} {self.headers.get('traceparent')}\\n".encode())  # Whole, among threads.
        if self.path == "/die":
            os._exit(7)
        if self.path == "/hang":
            pathlib.Path("hanging").touch()
            time.sleep(300)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(pathlib.Path("version").read_bytes())

pathlib.Path("pid").write_text(str(os.getpid()))
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
START = f"{sys.executable} app.py"
HEALTH = "http://127.0.0.1:{port}/health"
DEV = {"install": "printf one > version", "start": START, "healthcheck": HEALTH}
TARGET = {"http": "http://127.0.0.1:{port}/{{input}}"}


def asking(*paths):
    return {path: {"input": path, "expected": "one"} for path in paths}


@pytest.fixture(autouse=True)
def app(folder):
    (folder / "app.py").write_text(APP)


def test_the_system_is_installed_started_tested_and_stopped(evaluate, folder):
    results = evaluate(TARGET, asking("a", "b"), dev={**DEV, "test": "cp pid tested"})
    results.run.assert_passed()
    assert has_ended(pid_in(folder / "tested"))
    (log,) = results.steps("a", "log")
    assert log["output"].startswith("asked for /a 00-") and "/b" not in log["output"]


def test_versions_in_different_folders_run_side_by_side(tmp_path):
    async def version_in(name, both_up):
        (place := tmp_path / name).mkdir()
        (place / "app.py").write_text(APP)
        spec = Dev(install=f"printf {name} > version", start=f"{START} {{port}}")
        async with dev.started(spec, place, os.environ) as running:
            await both_up.wait()
            reader, writer = await asyncio.open_connection("127.0.0.1", running.port)
            writer.write(b"GET / HTTP/1.0\r\n\r\n")
            answer = await reader.read()
            writer.close()
            return answer.decode().rpartition("\n")[2]

    async def both():
        both_up = asyncio.Barrier(2)
        return await asyncio.gather(version_in("old", both_up), version_in("new", both_up))

    assert asyncio.run(both()) == ["old", "new"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"install": "echo no compiler; exit 3"}, "dev.install: it exited with 3\nno compiler"),
        ({"install": "sleep 60", "install_timeout": 0.2}, "dev.install: it did not end within 0.2 s"),
        ({"start": "echo no database >&2; exit 1"}, "dev.start: it exited with 1\nno database"),
        ({"start": f"{START} &", "healthcheck": "false"}, "it must stay in the foreground"),
        ({"healthcheck": "false", "timeout": 0.5}, "dev.healthcheck: the system was not up after 0.5 s"),
        ({"test": "echo 2 failed; exit 1"}, "dev.test: it exited with 1\n2 failed"),
    ],
)
def test_a_system_that_does_not_come_up_is_no_verdict(change, words, evaluate, folder):
    with pytest.raises(BrokenEnvironment) as raised:
        evaluate(TARGET, asking("a"), dev={**DEV, **change})
    assert words in str(raised.value)
    assert not (pid := (folder / "pid").exists() and (folder / "pid").read_text()) or has_ended(int(pid))


def test_an_older_system_on_the_same_address_is_not_scored_in_its_place(evaluate, serve):
    older = serve(lambda seen: "one")
    for check in (older.url, "true"):
        with pytest.raises(BrokenEnvironment, match="another system already"):
            evaluate({"http": older.url}, asking("a"), dev={**DEV, "healthcheck": check})


@pytest.mark.parametrize(
    ("start", "words"), [(START, "give a healthcheck"), ("app {port} {{env.MODE}}", r'write "\$MODE" in place of')]
)
def test_a_mistaken_start_is_explained(start, words, evaluate):
    with pytest.raises(InputError, match=words):
        evaluate(TARGET, asking("a"), dev={"start": start})


def test_a_system_that_dies_says_so_with_its_last_words(evaluate):
    results = evaluate(TARGET, asking("a", "die", "b"), dev=DEV, concurrency=1)
    assert results.statuses == {"a": "passed", "die": "error", "b": "error"}
    assert results.why("b") == "error: the system under test exited with 7"
    assert "asked for /die" in results["b"]["evidence"][0]["detail"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_system_stops_however_trueloop_ends(number, write_suite, folder):
    suite = write_suite(TARGET, asking("hang"), dev=DEV, timeout=300)
    with subprocess.Popen([sys.executable, "-m", "trueloop", "eval", suite], stderr=subprocess.PIPE) as process:
        try:
            eventually((folder / "hanging").exists)
            process.send_signal(number)
            assert b"Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    eventually(lambda: has_ended(pid_in(folder / "pid")))
