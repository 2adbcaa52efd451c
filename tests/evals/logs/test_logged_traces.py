import json

import pytest

from trueloop.core.errors import InputError
from trueloop.evals.logs import holds_traces, read_traces

ASKED, ANSWER, AT = "订单 7 到哪了？", "It is in Leeds.", "2026-03-01T12:00:00Z"
CHAT = {
    "id": "t1",
    "timestamp": AT,
    "score": 0.5,
    "usage": {"prompt_tokens": 9, "completion_tokens": 4},
    "messages": [
        {"role": "system", "content": "Help."},
        {"role": "user", "content": ASKED},
        {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "track", "arguments": '{"order": 7}'}}]},
        {"role": "tool", "tool_call_id": "c", "content": "Leeds"},
        {"role": "assistant", "content": ANSWER},
    ],
}
BLOCKS = CHAT | {
    "messages": [
        {"role": "user", "content": [{"type": "text", "text": ASKED}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "track", "input": {"order": 7}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "Leeds"}]},
    ],
    "response": {"role": "assistant", "content": [{"type": "text", "text": ANSWER}]},
}


def attributes(facts):
    kinds = {str: "stringValue", float: "doubleValue", int: "intValue"}
    return [
        {"key": f"gen_ai.{k}", "value": {kinds[type(v)]: str(v) if type(v) is int else v}} for k, v in facts.items()
    ]


def otlp(name, second, facts, **more):
    times = {"startTimeUnixNano": f"177236640{second}000000000", "endTimeUnixNano": "1772366409000000000"}
    span = {"traceId": "t1", "spanId": name, "name": name, **times, "attributes": attributes(facts), **more}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def said(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


CALL = {"tool.name": "track", "tool.call.arguments": '{"order": 7}', "tool.call.result": "Leeds"}
MODEL = {"operation.name": "chat", "usage.input_tokens": 9, "usage.output_tokens": 4}
MODEL |= {"input.messages": said("user", ASKED), "output.messages": said("assistant", ANSWER)}
JUDGED = {"name": "gen_ai.evaluation.result", "attributes": attributes({"evaluation.score.value": 0.5})}
SPANS = [
    otlp("tool", 1, CALL, parentSpanId="root"),
    otlp("chat", 2, MODEL, parentSpanId="root", events=[JUDGED]),
    otlp("root", 0, {}),
]
TRACE = {
    "id": "t1",
    "timestamp": AT,
    "sessionId": None,
    "userId": None,
    "tags": [],
    "input": [{"role": "user", "content": ASKED}],
    "output": ANSWER,
}
PART = {"traceId": "t1", "startTime": AT, "parentObservationId": "root"}
OBSERVATIONS = [
    PART | {"type": "TOOL", "name": "track", "input": '{"order": 7}', "output": "Leeds"},
    PART | {"type": "GENERATION", "name": "answer", "usageDetails": {"input": 9, "output": 4}},
]
SCORES = [{"traceId": "t1", "name": "helpful", "value": 0.5}]
ROOT = {"trace_id": "t1", "type": "SPAN", "start_time": "2026-03-01 12:00:00.000000", "input": ASKED, "output": ANSWER}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chat.jsonl", lines(CHAT)),
        ("blocks.json", [BLOCKS]),
        ("collector.json", lines(*SPANS)),
        ("download.json", {"trace": TRACE, "observations": OBSERVATIONS, "scores": SCORES}),
        ("api.json", {"data": [TRACE | {"observations": OBSERVATIONS, "scores": SCORES}], "meta": {}}),
        ("table.jsonl", lines(TRACE | {"helpful": [0.5], "tags": ["a"]}, *OBSERVATIONS)),
        ("storage.jsonl", lines(ROOT, *OBSERVATIONS, *SCORES)),
    ],
)
def test_every_format_gives_the_same_trace(folder, name, content):
    path = folder.write(name, content)
    [trace] = read_traces(path)
    logged = trace.logged
    assert holds_traces(path) and (trace.id, trace.input, trace.output) == ("t1", ASKED, ANSWER)
    assert [(s.name, s.input, s.output) for s in logged.steps if s.kind == "tool"] == [("track", {"order": 7}, "Leeds")]
    assert (list(logged.scores.values()), logged.usage.input_tokens, logged.usage.output_tokens) == ([0.5], 9, 4)
    assert logged.at.isoformat() == "2026-03-01T12:00:00+00:00"


def test_a_table_of_cases_is_no_log(folder):
    unanswered = {"messages": CHAT["messages"][:2], "expected": "Leeds"}
    for row in (
        unanswered,
        {"id": 1, "input": "messages", "timestamp": AT, "user_id": 7},
        TRACE | {"expected": "Leeds"},
    ):
        assert not holds_traces(folder.write("cases.jsonl", lines(row)))


def chat(number, score=None, day=1, answer=ANSWER):
    messages = [{"role": "user", "content": f"question {number}"}, {"role": "assistant", "content": answer}]
    return {"messages": messages, "score": score, "timestamp": f"2026-03-0{day}T12:00:00Z"}


def test_unscored_traces_are_scored_by_a_suite_and_diagnosed_by_their_faults(folder):
    folder.write("log.jsonl", lines(CHAT | {"score": None}, chat(2), chat(3, answer="") | {"error": "HTTP 500"}))
    run = folder.suite("log.jsonl", score=[{"tools": ["track"]}]).eval()
    assert [case["status"] for case in folder.cases(run).values()] == ["passed", "failed", "error"]
    assert (folder.cases(run)["t1"]["output"], run["usage"]["input_tokens"]) == (ANSWER, 9)
    diagnosis = folder.json("diagnose", "log.jsonl")
    assert [group["cases"] for group in diagnosis["groups"]] == [["row-3"]]
    assert diagnosis["notes"][0].startswith("3 of 3 traces have no score")


def test_bad_traces_become_cases_that_keep_their_output_and_wait_for_a_label(folder):
    folder.write("cases.jsonl", lines({"input": "a", "expected": "b", "output": "b"}))
    folder.write("log.jsonl", lines(chat(1, 1), chat(2, 0, answer="No idea.")))
    added = folder.suite("cases.jsonl").json("add-cases", "suite.yaml", "log.jsonl")
    case = folder.cases(folder.eval())["row-2"]
    assert added["cases"] == added["unlabelled"] == ["row-2"]
    assert (case["input"], case["output"], case["status"]) == ("question 2", "No idea.", "error")


def test_traces_before_and_after_a_release_are_compared_unpaired(folder):
    before, after = [chat(n, int(n < 36)) for n in range(40)], [chat(n, int(n < 15), day=3) for n in range(30)]
    folder.write("all.jsonl", lines(*before, *after, chat(0, day=3)))
    report = folder.json("compare-traces", "all.jsonl", "--around", "2026-03-02")
    assert (folder.exit, report["verdict"], report["sizes"], report["scored"]) == (1, "worse", [40, 31], [40, 30])
    folder.write("before.jsonl", lines(*before))
    folder.write("few.jsonl", lines(*after[12:16]))
    assert "score       0.9 → 0.75, undecided" in folder.printed("compare-traces", "before.jsonl", "few.jsonl")


def test_scores_of_an_unknown_meaning_are_never_guessed_at(folder):
    folder.write("log.jsonl", lines(TRACE | {"stars": [4], "toxic": [0]}))
    for flags, message in (((), "choose one with --score"), (("--score", "stars"), "as in --score stars:1..5")):
        with pytest.raises(InputError, match=message):
            folder.json("diagnose", "log.jsonl", *flags)
    assert [folder.json("diagnose", "log.jsonl", "--score", s)["score"] for s in ("stars:1..5", "toxic:1..0")] == [
        0.75,
        1,
    ]


def test_a_score_that_cannot_be_read_is_not_left_out(tmp_path):
    (tmp_path / "log.csv").write_text("id;input;output;score\na;hi;hello;1\nb;yo;hey;0,5\n")
    with pytest.raises(InputError, match="line 3: its `score` is no number"):
        read_traces(tmp_path / "log.csv")


@pytest.mark.parametrize("total", ["Total,,,1", ",合计：,,1", "Average,,,50%"])
def test_a_total_is_no_trace(tmp_path, total):
    (tmp_path / "log.csv").write_text(f"id,input,output,score\na,hi,hello,1\n7,total,42,0\n{total}\n")
    assert [trace.id for trace in read_traces(tmp_path / "log.csv")] == ["a", "7"]


def test_a_role_may_be_in_capitals(tmp_path):
    messages = [{"role": "User", "content": "hi"}, {"role": "ASSISTANT", "content": "hello"}]
    (tmp_path / "log.jsonl").write_text(json.dumps({"messages": messages}))
    [trace] = read_traces(tmp_path / "log.jsonl")
    assert (trace.input, trace.output) == ("hi", "hello")
