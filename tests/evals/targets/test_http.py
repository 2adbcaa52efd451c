import itertools
import json
import random
import socket
import threading
import time
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree import ElementTree

import pytest

from trueloop import BrokenEnvironment, InputError

ONE = {"a": {"input": "x", "expected": "x"}}
AT_ONCE = {"Retry-After": "0"}


def awkward_texts():
    chance = random.Random(5)
    pieces = ['"', "\\", "\n", "&a=", "/", "?", "#", "%2F", "+", " ", "</q>", "{{id}}", "{port}", "保险", "😀", "x"]
    texts = ["".join(chance.choices(pieces, k=6)) for _ in range(25)]
    return {str(number): {"input": text, "expected": text} for number, text in enumerate(texts)}


@pytest.mark.parametrize(
    ("request_keys", "read"),
    [
        ({}, lambda seen: seen.body),
        ({"body": {"q": ["{{input}}"]}}, lambda seen: json.loads(seen.body)["q"][0]),
        ({"body": '{"q": "<{{input}}>"}'}, lambda seen: json.loads(seen.body)["q"][1:-1]),
        ({"form": {"q": "{{input}}"}}, lambda seen: parse_qs(seen.body)["q"][0]),
        ({"query": {"q": "{{input}}"}}, lambda seen: parse_qs(urlsplit(seen.path).query)["q"][0]),
        ({"url": "?q={{input}}"}, lambda seen: parse_qs(urlsplit(seen.path).query)["q"][0]),
        ({"url": "/ask/{{input}}/now"}, lambda seen: unquote(seen.path.split("/")[2])),
        (
            {"body": "<q>{{input}}</q>", "headers": {"Content-Type": "text/xml"}},
            lambda seen: ElementTree.fromstring(seen.body).text,
        ),
    ],
    ids=["bare", "json", "json-as-text", "form", "query", "query-in-url", "path", "xml"],
)
def test_an_input_arrives_as_the_text_that_it_is(request_keys, read, serve, evaluate):
    server = serve(lambda seen: {"answer": read(seen)})
    http = {**request_keys, "url": server.url + request_keys.get("url", ""), "output": "$.answer"}
    evaluate({"http": http}, awkward_texts()).run.assert_passed()


def test_a_value_cannot_add_a_header_or_climb_a_path(serve, evaluate):
    server = serve(lambda seen: "")
    http = {"url": server.url + "/a/{{part}}", "headers": {"X-Who": "{{input}}"}}
    cases = {
        "header": {"input": "x\r\nX-Admin: 1", "vars": {"part": "b"}, "expected": "x"},
        "path": {"input": "x", "vars": {"part": ".."}, "expected": ""},
    }
    assert evaluate({"http": http}, cases).statuses == {"header": "error", "path": "error"}
    assert not server.seen


def test_each_way_of_not_answering_is_an_error_of_one_case(serve, evaluate):
    released, elsewhere = threading.Event(), serve(lambda seen: "")
    answers = {
        "fine": {"answer": "fine"},
        "broken": (500, {}, "out of cheese"),
        "other": {"reply": "other"},
        "huge": "x" * 11_000_000,
        "short": (200, {"Content-Length": 99}, "cut"),
        "away": (307, {"Location": elsewhere.url}, ""),
        "later": (429, {"Retry-After": "3600"}, ""),
    }
    server = serve(lambda seen: answers[seen.body] if seen.body in answers else released.wait(60))
    cases = {name: {"input": name, "expected": name} for name in answers}
    target = {"http": {"url": server.url, "output": "$.answer"}}
    results = evaluate(target, cases)
    assert results.run.counts == {"passed": 1, "partial": 0, "failed": 0, "error": 6}
    assert results["broken"]["evidence"][0]["detail"] == "out of cheese"
    words = {"other": "$.answer", "huge": "10 MB", "short": "broke off", "away": "another site", "later": "3600 s"}
    assert [name for name, word in words.items() if word not in results.why(name)] == []
    assert (len(server.seen), elsewhere.seen) == (len(answers), [])
    assert evaluate(target, ONE, timeout=0.2).why("a") == "error: no answer within 0.2 s"
    released.set()


def test_waiting_for_a_busy_service_does_not_count_against_it(serve, evaluate):
    answers = iter([(429, {"Retry-After": "1"}, ""), (503, {}, ""), "x"])
    times = []
    server = serve(lambda seen: times.append(time.monotonic()) or next(answers))
    results = evaluate({"http": server.url}, ONE)
    assert results.statuses == {"a": "passed"}
    assert times[1] - times[0] >= 1
    assert results["a"]["seconds"] < sum(step["seconds"] for step in results.steps("a", "request")) + 1


def test_retries_come_to_an_end(serve, evaluate):
    server = serve(lambda seen: (429, AT_ONCE, ""))
    assert "HTTP 429" in evaluate({"http": {"url": server.url, "retries": 2}}, ONE).why("a")
    assert len(server.seen) == 3


def test_a_service_that_is_down_is_not_waited_for_in_every_case(evaluate):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        http = {"url": f"http://127.0.0.1:{closed.getsockname()[1]}", "retries": 1}
        results = evaluate({"http": http}, awkward_texts(), concurrency=1)
    assert set(results.statuses.values()) == {"error"}
    assert results.trace("0")["failure"] == "unreachable"


def test_a_rate_limit_spaces_requests(serve, evaluate):
    server, began = serve(lambda seen: time.monotonic()), time.monotonic()
    results = evaluate({"http": {"url": server.url, "rate": 5}}, ONE, repeats=6)
    assert max(trial["output"] for trial in results["a"]["trials"]) - began >= 1


def test_an_answer_is_read_in_its_own_encoding(serve, evaluate):
    server = serve(lambda seen: (200, {"Content-Type": "text/plain; charset=gbk"}, "保险".encode("gbk")))
    evaluate({"http": server.url}, {"a": {"input": "x", "expected": "保险"}}).run.assert_passed()


@pytest.mark.parametrize(
    ("kind", "stream"),
    [
        (
            "text/event-stream",
            ': ping\r\n\r\nevent: part\r\ndata: {"say": "保"}\r\n\r\ndata:{"say":\ndata: "险 ok"}\n\n'
            'data: {"say": null, "cost": 0.25, "tokens": 9}\n\ndata: [DONE]\n\n',
        ),
        ("application/x-ndjson", '{"say": "保", "tokens": 4}\n{"say": "险 ok"}\n{"cost": 0.25, "tokens": 9}\n'),
    ],
    ids=["events", "lines"],
)
def test_a_streamed_answer_is_joined_and_its_cost_taken(kind, stream, serve, evaluate):
    server = serve(lambda seen: (200, {"Content-Type": kind}, stream if seen.body == "x" else 'data: {"error": 1}\n\n'))
    usage = {"usd": "$[*].cost", "output_tokens": "$[*].tokens"}
    cases = {
        "a": {"input": "x", "expected": "保险 ok"},
        "b": {"input": "y", "score": [{"contains": "no", "not": True}]},
    }
    results = evaluate({"http": {"url": server.url, "output": "$[*].say", "usage": usage}}, cases)
    assert results.statuses == {"a": "passed", "b": "error"}
    assert results["a"]["usage"] == {"input_tokens": 0, "output_tokens": 9, "usd": 0.25}


@pytest.mark.parametrize(
    ("said", "status"), [(0.01, "passed"), ("0.01", "passed"), (2, "failed"), (-1, "error"), (None, "error")]
)
def test_a_cost_that_is_not_reported_meets_no_limit(said, status, serve, evaluate):
    http = {"url": serve(lambda seen: {"cost": said}).url, "usage": {"usd": "$.cost"}}
    assert evaluate({"http": http}, ONE, score=[{"max_usd": 1}]).statuses == {"a": status}


def test_the_trace_id_is_sent_and_a_key_is_not_kept(serve, evaluate, monkeypatch, folder):
    monkeypatch.setenv("DOOR", "a-dummy-of-no-value")
    server = serve(lambda seen: (401, {}, f"{seen.headers['authorization']} is wrong"))
    results = evaluate({"http": {"url": server.url, "headers": {"Authorization": "Bearer {{env.DOOR}}"}}}, ONE)
    assert server.seen[0].headers["authorization"] == "Bearer a-dummy-of-no-value"
    assert server.seen[0].headers["traceparent"].split("-")[1] == results["a"]["trace_id"]
    assert results["a"]["evidence"][0]["detail"] == "Bearer [secret] is wrong"
    kept = [file.read_bytes() for file in (folder.parent / "home").rglob("*") if file.is_file()]
    assert kept and not any(b"a-dummy-of-no-value" in content for content in kept)


@pytest.mark.parametrize(
    ("http", "error", "words"),
    [
        ("localhost:8000", InputError, "must start with http"),
        ("http://{{input}}/", InputError, "a fixed host"),
        ("http://127.0.0.1:{port}", InputError, "needs a dev block"),
        ("{{env.NOT_SET_ANYWHERE}}", BrokenEnvironment, "NOT_SET_ANYWHERE"),
        ({"url": "http://127.0.0.1", "output": "answer"}, InputError, "no JSON path"),
        ({"url": "http://127.0.0.1", "body": '{"q": {{input}}}'}, InputError, "as a mapping"),
    ],
)
def test_a_mistaken_target_is_explained(http, error, words, evaluate):
    with pytest.raises(error, match=words):
        evaluate({"http": http}, ONE)


@pytest.fixture
def notes(serve):
    """A service that stores notes. It garbles one, and never answers /hang."""
    stored, numbers, released = {}, itertools.count(1), threading.Event()

    def answer(seen):
        name = seen.path.removeprefix("/api/notes/")
        if seen.path == "/api/hang":
            return released.wait(60)
        if seen.method == "POST":
            stored[name := str(next(numbers))] = json.loads(seen.body)["text"].replace("garble", "?")
            return 201, {"Set-Cookie": f"last={name}"}, {"id": int(name), "text": stored[name]}
        if name not in stored:
            return 404, {}, "no such note"
        return {"text": stored.pop(name) if seen.method == "DELETE" else stored[name]}

    server = serve(answer)
    server.stored, server.target = stored, {"http": f"{server.url}/api"}
    yield server
    released.set()


CREATE = {"path": "/notes", "body": {"text": "{{input}}"}, "as": "note", "expect": {"text": "{{input}}"}}
READ = {"path": "/notes/{{note.id}}", "output": "$.text"}
DELETE = {"method": "delete", "path": "/notes/{{note.id}}"}


def test_later_steps_use_earlier_results_and_all_is_cleaned_up(notes, evaluate):
    cases = {
        "read": {"input": "milk", "steps": [CREATE, READ], "expected": "milk"},
        "garbled": {"input": "garble", "steps": [CREATE, READ], "expected": "garble"},
        "gone": {"input": "x", "steps": [CREATE, DELETE, {"path": "/notes/{{note.id}}", "status": 404}]},
        "kept": {"input": "x", "steps": [CREATE, {**READ, "status": 404}]},
    }
    results = evaluate(notes.target, {name: {**case, "cleanup": [DELETE]} for name, case in cases.items()})
    assert results.statuses == {"read": "passed", "garbled": "failed", "gone": "passed", "kept": "failed"}
    assert results.why("garbled") == 'failed: step 1: the output\'s text is "?", not "garble"'
    assert results.why("kept") == "failed: step 2: HTTP 200 OK, not 404"
    assert notes.stored == {}


def test_a_trial_that_runs_out_of_time_is_cleaned_up(notes, evaluate):
    case = {"input": "x", "steps": [CREATE, {"path": "/hang"}], "cleanup": [{"path": "/absent"}, DELETE]}
    assert evaluate(notes.target, {"a": case}, timeout=2).why("a") == "error: no answer within 2 s"
    assert (notes.stored, notes.seen[-1].method) == ({}, "DELETE")


def test_cookies_last_for_one_trial(notes, evaluate):
    evaluate(notes.target, {"a": {"input": "x", "steps": [CREATE, READ]}}, repeats=2, concurrency=1)
    assert [seen.headers.get("cookie") for seen in notes.seen] == [None, "last=1", None, "last=2"]


def events(*items):
    return "".join(item if isinstance(item, str) else f"data: {json.dumps(item)}\n\n" for item in items)


def chunk(reason):
    return {"say": "", "choices": [{"finish_reason": reason}]}


EVENTS, LINES, SAY = "text/event-stream", "application/x-ndjson", {"say": "Refunds"}
BROKEN = {
    "named error": (EVENTS, events(SAY, "event: error\ndata: busy\n\n")),
    "error with no data": (EVENTS, events(SAY, "event: error\n\n")),
    "typed error": (EVENTS, events(SAY, {"type": "error"}, "data: [DONE]\n\n")),
    "error field": (LINES, '{"say": "Refunds"}\n{"error": "busy"}\n'),
    "inside an event": (EVENTS, events(SAY, 'data: {"say": " ta')),
    "inside a text": (EVENTS, events(SAY, "data: ta")),
    "inside a line": (LINES, '{"say": "Refunds"}\n{"say'),
    "no finish": (EVENTS, events(SAY, chunk(None))),
    "no stop": (EVENTS, events({"type": "message_start"}, SAY)),
    "not done": (LINES, '{"say": "Refunds", "done": false}\n'),
    "out of tokens": (EVENTS, events(SAY, chunk("length"), "data: [DONE]\n\n")),
    "whole, out of tokens": ("application/json", '{"say": "Refunds", "stop_reason": "max_tokens"}'),
    "inside a document": ("application/json", '{"say": "Refunds", "more'),
}
WHOLE = {
    "finished": (EVENTS, events(SAY, chunk(None), chunk("stop"))),
    "done": (EVENTS, events(SAY, chunk(None), "data: [DONE]")),
    "no last line break": (EVENTS, 'data: {"say": "Refunds"}'),
    "no error": (LINES, '{"say": "Refunds", "error": null, "done": true}'),
    "a tool's error": (EVENTS, events({"type": "tool_result", "error": "none found"}, SAY)),
}


def test_an_answer_that_is_not_whole_is_an_error(serve, evaluate):
    answers = BROKEN | WHOLE
    server = serve(lambda seen: (200, {"Content-Type": answers[seen.body][0]}, answers[seen.body][1]))
    cases = {name: {"input": name, "expected": "Refunds"} for name in answers}
    results = evaluate({"http": server.url}, cases, score=["contains"])
    assert results.statuses == dict.fromkeys(BROKEN, "error") | dict.fromkeys(WHOLE, "passed")
    asking_for_it = {"http": {"url": server.url, "output": "$[*].error"}}
    evaluate(asking_for_it, {"a": {"input": "error field", "expected": "busy"}}).run.assert_passed()


def test_a_post_is_not_sent_again_as_a_get_unless_the_service_says_see_other(serve, evaluate):
    server = serve(lambda seen: (int(seen.body), {"Location": "/there"}, "") if seen.path == "/" else "fine")
    cases = {code: {"input": code, "expected": "fine"} for code in ("301", "302", "303", "307")}
    cases["meant"] = {"steps": [{"body": "302", "headers": {"Content-Type": "text/plain"}, "status": 302}]}
    results = evaluate({"http": server.url}, cases)
    assert results.statuses == {"301": "error", "302": "error", "303": "passed", "307": "passed", "meant": "passed"}
    assert sorted(seen.method for seen in server.seen if seen.path == "/there") == ["GET", "POST"]
