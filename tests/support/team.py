"""A real `trueloop serve`, clients that hold keys to it, and a task to send."""

import contextlib
import copy
import itertools
import json
import os
import subprocess
import sys

import httpx2

from trueloop.ledger import Home
from trueloop.team.specs import NewKey
from trueloop.team.usecases import keys
from trueloop.team.usecases.caller import Caller

TASK = {
    "name": "Bookings",
    "target": "Book and cancel rooms",
    "acceptanceCriteria": ["取消后房间可再订"],
    "version": "v1",
}
CASES = [
    {"caseId": "book", "title": "Book a free room", "steps": ["Book room 4"], "expected": "Confirmed", "weight": 3},
    {"caseId": "clash", "title": "Book a taken room", "steps": ["Book room 4 twice"], "expected": "Refused"},
]
RUBRIC = {
    "caseId": "letter",
    "type": "rubric",
    "title": "The confirmation letter",
    "steps": ["Ask for the letter"],
    "weight": 2,
    "dimensions": [
        {"name": "facts", "weight": 3, "levels": {"10": "All right", "0": "Wrong"}},
        {"name": "tone", "weight": 1, "levels": {"10": "Kind", "0": "Rude"}},
    ],
}
ISSUE = {"severity": "high", "module": "rooms", "description": "A room is booked twice", "recommendedFix": "Lock it"}


def report(version="v1", **scores):
    """By default `book` scores 10 and `clash` 6, which is 90 in all. A pair scores the rubric's dimensions."""

    def result(name, score):
        said = {"caseId": name, "evidence": f"{name} answered as in the log"}
        if not isinstance(score, tuple):
            return {**said, "score": score}
        named = zip(("facts", "tone"), score, strict=True)
        return {**said, "dimensions": [{"name": n, "score": s, "evidence": f"its {n}"} for n, s in named]}

    return {"version": version, "cases": list(itertools.starmap(result, {"book": 10, "clash": 6, **scores}.items()))}


class Client:
    def __init__(self, server, key, key_id=None):
        self.server, self.key, self.key_id = server, key, key_id

    def send(self, method, path, body=None, headers=(), **options):
        headers = {**({"Authorization": f"Bearer {self.key}"} if self.key else {}), **dict(headers)}
        if body is not None:
            options["content"] = body if isinstance(body, bytes) else json.dumps(body)
        reply = self.server.http.request(method, path, headers=headers, **options)
        self.server.http.cookies.clear()
        assert reply.status_code != 500, f"{method} {path}\n{self.server.log.read_text()[-4000:]}"
        return reply

    def status(self, method, path, body=None, **options):
        return self.send(method, path, body, **options).status_code

    def ok(self, method, path, body=None):
        reply = self.send(method, path, body)
        assert reply.is_success, reply.text
        return reply.json()

    def get(self, path):
        return self.ok("GET", path)

    def post(self, path, body=None):
        return self.ok("POST", path, body)

    def page(self, path):
        reply = self.send("GET", path, follow_redirects=True)
        assert reply.status_code == 200, reply.text[-600:]
        return reply.text

    def task(self, cases=CASES, **fields):
        """The address of a new task."""
        path = "/api/tasks/" + self.post("/api/tasks", {**TASK, **fields})["id"]
        self.post(f"{path}/cases", copy.deepcopy(cases))
        return path


class Workspace:
    def __init__(self, server, name):
        self.server, self.name, self.root = server, name, f"/w/{name}"
        self.viewer, self.agent, self.reviewer = map(self.member, ("viewer", "agent", "reviewer"))

    def member(self, role, **fields):
        made = keys.create_key(Caller.owner(self.server.home, self.name), NewKey(role=role, **fields)).body
        return Client(self.server, made.key, made.id)


class Server:
    def __init__(self, folder, database, process, log):
        self.folder, self.process, self.log = folder, process, log
        lines = list(itertools.takewhile(lambda line: line.strip() != "}", process.stdout))
        assert lines, log.read_text()
        said = json.loads("".join(lines) + "}")
        self.url, self.link = said["url"], said["link"]
        self.home = Home(folder / "state", database)
        self.http = httpx2.Client(
            base_url=self.url, trust_env=False, timeout=300, limits=httpx2.Limits(keepalive_expiry=2)
        )
        self.nobody = Client(self, None)
        self._numbers = itertools.count(1)

    def workspace(self, name=None):
        return Workspace(self, name or f"team-{next(self._numbers)}")


@contextlib.contextmanager
def serving(folder, database=None, *flags):
    """With no `database`, on SQLite in `folder`."""
    env = {"PATH": os.environ["PATH"], "TRUELOOP_HOME": str(folder / "state"), "TRUELOOP_DB": database or ""}
    command, log = (
        [sys.executable, "-P", "-m", "trueloop", "serve", "--port", "0", "--json", *flags],
        folder / "serve.log",
    )
    with (
        log.open("a") as errors,
        subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            server = Server(folder, database, process, log)
            with server.http:
                yield server
            server.home.ledger.database.close()
        finally:
            process.kill()
