import contextlib
import http.server
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import psutil
import pytest

from trueloop.core.errors import InputError
from trueloop.evals.cluster.order import require_encryption
from trueloop.workcopy.git import Store

from support import improving
from support.network import ADDRESS, certificates, network, why_no_namespaces
from support.outside import has_ended
from support.project import Answer, eventually, needs_sandbox

pytest.importorskip("distributed")

# Each notes where it runs, and then waits until the test lets its stage through.
BOT = """\
import os, pathlib, time

def answer(text):
    notes = pathlib.Path(os.environ["NOTES"])
    (notes / f"began {text.split()[0]} {os.environ.get('HOST')} {time.time_ns()}").touch()
    while not (notes / text.split()[0]).exists():
        time.sleep(0.05)
    if text.endswith("3"):
        raise ValueError("三")
    return text if text.endswith(("0", "1", "2", "4")) else open("built").read()
"""
STAGES = ("kill", "cut", "client")
CASES = [
    {"id": f"{stage}-{n}", "input": f"{stage} {n}", "expected": f"{stage} {n}"} for stage in STAGES for n in range(9)
]


def facts(project, run):
    cases = project.run("show", run["id"], "--json").json["cases"]
    return run["score"], run["counts"], sorted((c["id"], c["status"], c["score"], c["output"] or "") for c in cases)


@pytest.mark.skipif(bool(why_no_namespaces()), reason=str(why_no_namespaces()))
def test_a_run_that_loses_workers_and_its_client_equals_a_local_one(project, tmp_path_factory):
    notes = tmp_path_factory.mktemp("cluster")
    dev = {"install": 'echo built > built; echo "$HOST" >> "$NOTES/setups"'}
    suite = {"cases": CASES, "target": {"python": "bot:answer"}, "dev": dev, "concurrency": 9, "timeout": 600}
    project.write({"bot.py": BOT, "suite.yaml": suite})
    project.env |= {"NOTES": str(notes), "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "12s", **certificates(notes)}

    def began(stage):
        return {path.name.split()[2] for path in notes.glob(f"began {stage} *")}

    def saved():
        return [each.case for run in project.home.ledger.entries() for each in project.home.ledger.results(run.id)]

    def client(*flags):
        command = [*net.enter, sys.executable, "-m", "trueloop", "eval", "--cluster", ADDRESS, "--json", *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=project.dir, env=project.env, text=True, **pipes)

    env = {**project.env, "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "12s", "HOME": str(notes)}
    with network(notes, env, hidden=project.top) as net:
        net.add_workers(3, threads=3)
        first = client()
        try:
            eventually(lambda: len(began("kill")) == 3 or first.poll(), "every worker to be at work")
            assert first.poll() is None, first.communicate()
            assert Counter((notes / "setups").read_text().split()) == dict.fromkeys(began("kill"), 1)
            os.killpg(net.workers[0].pid, signal.SIGKILL)
            (notes / "kill").touch()
            eventually(lambda: "10.77.0.11" in began("cut"), "the next worker to be at work")
            net.link(1, "down")
            (notes / "cut").touch()
            eventually(lambda: began("client") and len(saved()) >= 12, "the last stage")
        finally:
            first.kill()
            first.communicate()
        kept = saved()
        (notes / "client").touch()
        second = client("--resume")
        out, err = second.communicate(timeout=300)
    resumed = Answer(second.returncode, out, err).json
    assert saved()[: len(kept)] == kept
    assert sorted(saved()) == sorted(case["id"] for case in CASES)
    assert not (project.dir / "built").exists()
    assert facts(project, resumed) == facts(project, project.run("eval", "--json").json)


def test_a_rate_holds_across_workers_and_nothing_listens_beyond_loopback(project):
    arrivals, listening, family = [], set(), []

    class Service(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            arrivals.append(time.monotonic())
            self.rfile.read(int(self.headers["Content-Length"]))
            if len(arrivals) == 1:
                family.extend([psutil.Process(run.pid), *psutil.Process(run.pid).children()])
                sockets = [each for process in family for each in process.net_connections()]
                listening.update(each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.headers["X-Key"].encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        target = {"url": url, "body": {"q": "{{input}}"}, "headers": {"X-Key": "{{env.SHOP_KEY}}"}, "rate": 4}
        cases = [{"input": n, "expected": "not-for-the-ledger"} for n in range(21)]
        project.write({"suite.yaml": {"cases": cases, "target": {"http": target}, "concurrency": 21}})
        project.env["SHOP_KEY"] = "not-for-the-ledger"
        run = project.start("eval", "--cluster", "local", "--json")
        out, err = run.communicate(timeout=300)
        server.shutdown()
    assert (run.returncode, len(arrivals)) == (0, 21), err
    # 5 s in all. A limit for each worker would halve that, and a busy machine can only delay the first request.
    assert arrivals[-1] - arrivals[0] > 3.5
    assert listening == {"127.0.0.1"}
    assert "not-for-the-ledger" not in project.run("show", json.loads(out)["id"], "--json").out
    eventually(lambda: all(has_ended(process.pid) for process in family), "the workers to end")


@needs_sandbox
def test_candidates_on_workers_are_judged_as_here_and_cannot_read_the_cases(project):
    places = f'[*glob.glob("{project.state}/**/cases.jsonl", recursive=True), *glob.glob("{project.dir}/cases.*")]'
    files = improving.files(load="python -c 'import bot'", env=["ASKED"])
    variables = '("ASKED" in os.environ, "OTHER" in os.environ) == (True, False)'
    files["bot.py"] = f"import glob, os\nassert not {places} and {variables}\n{files['bot.py']}"
    project.env |= {"ASKED": "1", "OTHER": "1"}
    project.commit(files)
    agent = improving.shell_adding("fix all")
    answer = project.run("improve", "suite.yaml", "--agent", agent, "--rounds", "1", "--cluster", "local", "--json")
    assert improving.reasons(answer.json) == [None], answer
    assert (answer.json["test"]["before"], answer.json["test"]["after"]) == (0.25, 1)
    assert "not sealed" not in answer.err


@contextlib.contextmanager
def on_loopback(project, protocol):
    """A scheduler and a worker as a user starts them. It gives the scheduler's address."""
    file, near = project.top / "scheduler.json", ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")
    shared = ("--protocol", protocol, "--scheduler-file", str(file), "--no-dashboard", *near)
    with contextlib.ExitStack() as stack:
        for role in (
            ("scheduler", "--port", "0"),
            ("worker", "--no-nanny", "--local-directory", str(project.top / "w")),
        ):
            command = [sys.executable, "-m", "dask", *role, *shared]
            process = stack.enter_context(subprocess.Popen(command, env=project.env, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
        yield json.loads(eventually(lambda: file.exists() and file.read_text(), "the scheduler"))["address"]


def test_a_cluster_with_tls_serves_those_who_have_its_certificate(project, tmp_path_factory):
    project.write({"suite.yaml": {"cases": [{"input": "a", "expected": "a"}], "target": {"command": "cat"}}})
    plain, project.env = project.env, project.env | certificates(tmp_path_factory.mktemp("ours"))
    with on_loopback(project, "tls") as address:
        assert address.startswith("tls://127.0.0.1:")
        assert project.run("eval", "--cluster", address, "--json").json["score"] == 1
        project.env = plain
        answer = project.run("eval", "--cluster", address)
        assert (answer.code, "distributed.comm.tls.ca-file" in answer.err) == (2, True)
        project.env |= {
            **certificates(tmp_path_factory.mktemp("other")),
            "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s",
        }
        assert project.run("eval", "--cluster", address).code == 4
    assert len(project.home.ledger.entries()) == 1


@pytest.mark.skipif(bool(why_no_namespaces()), reason=str(why_no_namespaces()))
@pytest.mark.parametrize("exposed", ["scheduler", "worker"])
def test_a_cluster_that_listens_beyond_loopback_without_tls_gets_no_work(project, exposed):
    """It is reached over loopback, in a namespace that has no other network."""
    project.write({"suite.yaml": {"cases": CASES, "target": {"command": f"touch {project.top}/ran"}}})
    scheduler, worker = ("0.0.0.0" if role == exposed else "127.0.0.1" for role in ("scheduler", "worker"))
    address, quiet = "tcp://127.0.0.1:8786", "--no-dashboard > /dev/null 2>&1 &"
    # The worker keeps clear of port 8787, which the scheduler takes for its status page even with no dashboard.
    script = f"""
        ip link set lo up
        python -m dask scheduler --host {scheduler} {quiet}
        python -m dask worker {address} --no-nanny --listen-address tcp://{worker}:8790 {quiet}
        python -m trueloop eval --cluster {address}"""
    env = {
        **project.env,
        "PATH": f"{project.env['PATH']}:/usr/sbin:/sbin",
        "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "120s",
    }
    alone = ["unshare", "-Urnp", "--kill-child", "--mount-proc", "sh", "-c", script]
    done = subprocess.run(alone, cwd=project.dir, env=env, capture_output=True, text=True, timeout=300)
    assert (done.returncode, "not encrypted" in done.stderr, exposed in done.stderr) == (2, True, True), done.stderr
    assert not (project.top / "ran").exists()


@pytest.mark.parametrize(
    ("address", "allowed"),
    [
        *(
            (address, True)
            for address in ("tcp://127.0.0.2:1", "tcp://[::1]:1", "tcp://localhost:1", "tls://10.0.0.1:1")
        ),
        *(
            (address, False)
            for address in ("tcp://10.0.0.1:1", "tcp://0.0.0.0:1", "tcp://:1", "tcp://127.0.0.1.example:1")
        ),
    ],
)
def test_which_addresses_need_tls(address, allowed):
    with contextlib.nullcontext() if allowed else pytest.raises(InputError, match="tls://"):
        require_encryption("the cluster at", address)


def test_a_wrong_address_is_bad_input(project):
    answer = project.write({"suite.yaml": {"cases": CASES, "target": "recorded"}}).run("eval", "--cluster", "locale")
    assert answer.code == 2
    assert "neither `local` nor an address" in answer.err


def test_a_misspelt_target_is_named_and_leaves_no_run(project):
    project.write({"suite.yaml": {"cases": CASES, "target": {"python": "absent:answer"}}})
    answer = project.run("eval", "--cluster", "local")
    assert (answer.code, "absent:answer cannot be loaded" in answer.err) == (2, True), answer
    assert project.home.ledger.entries() == []


def test_only_the_difference_between_snapshots_is_sent(tmp_path):
    here, there = Store(tmp_path / "here"), Store(tmp_path / "there")
    (tmp_path / "large").write_bytes(os.urandom(100_000))
    snapshots = []
    for text in ("one", "two"):
        (tmp_path / "small").write_text(text)
        snapshots.append(here.take(tmp_path, ["large", "small"], tmp_path / f"index-{text}"))
    there.unpack(here.pack(snapshots[0]))
    there.unpack(difference := here.pack(snapshots[1], besides=[snapshots[0], "0" * 40]))
    assert len(difference) < 1_000
    assert there.read(snapshots[1], ["large", "small"]) == here.read(snapshots[1], ["large", "small"])
