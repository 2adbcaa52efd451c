import json
import shlex

import pytest

from trueloop import agents
from trueloop.core.errors import InputError
from trueloop.core.results import Evidence, Result, Status
from trueloop.improve.diagnosis import CaseTrial, Scope, diagnose
from trueloop.improve.diagnosis.calls import only_looks
from trueloop.improve.reports import diagnosis as report
from trueloop.improve.usecases import diagnose as diagnosing


def sample(case, status=Status.FAILED, steps=(), failure="", expected="yes", **fields):
    trace = {"steps": [{"number": n, "kind": "tool", **step} for n, step in enumerate(steps, 1)], "failure": failure}
    result = Result(case, status, float(status is Status.PASSED), trace=trace, **fields)
    return CaseTrial(result, {"input": case, "expected": expected})


def timeout(case, *steps):
    return sample(case, Status.ERROR, steps, "timeout", seconds=30)


def test_timeouts_with_different_causes_are_different_groups():
    samples = [
        *(timeout(f"slow{n}", {"name": "plan", "seconds": 1}, {"name": "download", "seconds": 28}) for n in range(3)),
        *(timeout(f"lost{n}", *({"name": "search", "input": q} for q in range(20))) for n in range(2)),
        timeout("stuck", *[{"name": "search", "input": "same"}] * 9),
        timeout("printing", {"kind": "log", "output": "fetching https://example.com/7.zip\n"}),
        sample("fine", Status.PASSED),
    ]
    found = [
        (group.cause.behaviour, group.cause.layer, group.gain, group.examples[0].steps)
        for group in diagnose(samples, Scope())
    ]
    assert found == [
        ("It waits for download", "skill", 3 / 8, (2,)),
        ("It keeps exploring, in many quick steps", "orchestration", 2 / 8, (18, 19, 20)),
        ("It repeats itself: search", "memory", 1 / 8, tuple(range(1, 10))),
        ("It waits at or after fetching …", "skill", 1 / 8, (1,)),
    ]


def test_errors_are_grouped_by_place_and_ranked_by_weight():
    def error(case, function, weight=1):
        evidence = Evidence("target", f"KeyError: '{case}'", f'File "/x/bot.py", line 3, in {function}\n')
        return sample(case, Status.ERROR, failure="error", evidence=(evidence,), weight=weight)

    groups = diagnose([error("a", "price"), error("b", "price"), error("c", "route", 6)], Scope())
    assert [(group.cause.behaviour, group.cases, group.gain) for group in groups] == [
        ("KeyError: … in route (bot.py)", ["c"], 0.75),
        ("KeyError: … in price (bot.py)", ["a", "b"], 0.25),
    ]


def test_wrong_answers_are_told_apart():
    said = {"evidence": (Evidence("equals", "expected something else"),)}
    samples = [
        *(sample(f"退款 {n}", output="other", expected=f"team {n}", **said) for n in range(3)),
        sample("wrapped", output="The answer is Yes.", **said),
        sample("declines", output="抱歉，我无法回答。", **said),
        sample("fine", Status.PASSED),
    ]
    groups = diagnose(samples, Scope())
    assert [(group.cause.layer, len(group.cases)) for group in groups] == [
        ("skill", 3),
        ("context", 1),
        ("protocol", 1),
    ]
    assert groups[0].words == ("退款",)


def conversation(case, score, *calls):
    messages = [{"role": "user", "content": "<script>help</script>"}]
    for name, arguments, result in calls:
        function = {"name": name, "arguments": json.dumps(arguments)}
        messages += [{"role": "assistant", "tool_calls": [{"function": function}]}, {"role": "tool", "content": result}]
    return json.dumps({"case": case, "score": score, "messages": messages})


LOOK, CANCEL = ("get_order", {}, "found"), ("cancel", {"id": 1}, "done")


@pytest.fixture
def conversations(tmp_path):
    rows = [
        *(conversation("extra", 1, LOOK), conversation("extra", 0, LOOK, LOOK, CANCEL)),
        *(conversation("short", 1, LOOK, CANCEL), conversation("short", 0, LOOK, ("transfer_to_human", {}, "ok"))),
        *(conversation("wrong", 1, CANCEL), conversation("wrong", 0, ("cancel", {"id": 2}, "done"))),
        conversation("refused", 0, *[("pay", {}, "Error: no funds")] * 2),
    ]
    path = tmp_path / "chats.jsonl"
    path.write_text("\n".join(rows))
    return path


def test_failing_conversations_are_contrasted_with_passing_ones(conversations):
    view = diagnosing.of_file(conversations)
    assert {group.cases[0]: group.behaviour for group in view.groups} == {
        "refused": "It keeps calling pay after errors",
        "extra": "It calls cancel when it should not",
        "short": "It ends without calling cancel",
        "wrong": "It calls cancel with wrong arguments",
    }
    assert sum(group.gain for group in view.groups) == pytest.approx(1 - view.score)
    assert "<script>" not in report.html(view)


def test_an_agents_claim_is_kept_only_where_the_steps_it_cites_exist(conversations):
    cited = [{"case": "extra", "steps": [4]}, {"case": "wrong", "steps": [99]}, {"case": "nobody", "steps": [1]}]
    claim = {"cause": "Cancelled", "behaviour": "It skips the policy", "mechanism": "No check", "layer": "governance"}
    reply = shlex.quote(json.dumps({"groups": [{**claim, "trials": cited}]}))
    view = diagnosing.of_file(conversations, agents.resolve(f'echo {reply} > "$TRUELOOP_REPLY"'))

    assert [group.cases for group in view.groups if group.by != "rules"] == [["extra"]]
    assert len(view.groups) == 4 and len(view.notes) == 2


def test_a_file_that_holds_no_conversations_says_where(tmp_path):
    (tmp_path / "chats.jsonl").write_text(conversation("a", 7))
    with pytest.raises(InputError, match="line 1: needs a `score` from 0 to 1"):
        diagnosing.of_file(tmp_path / "chats.jsonl")


def test_the_command_diagnoses_a_run(project):
    cases = [{"id": f"c{n}", "input": n, "expected": "yes", "output": "yes" if n else "YES"} for n in range(4)]
    run = project.write({"suite.yaml": {"cases": cases, "target": "recorded"}}).run("eval", "suite.yaml", "--json")
    assert (
        "+25.0 points  It has the expected answer, but in another form" in project.run("diagnose", run.json["id"]).out
    )


def test_a_scorers_reasons_are_grouped_one_by_one_in_a_layer_that_can_be_edited():
    reasons = [
        "missed 'catering services'; false alarm (hours): '9 am', '5 pm'",
        "false alarm (hours): 'noon'",
        "missed 'valet; free'; false alarm (price): '$5'",
        "false alarm (price): '$7', '$9' and '$11'; missed 'wifi'",
    ]
    samples = [
        CaseTrial(Result(str(n), Status.FAILED, 0, (Evidence("python", said),), f"f{n}", output=[n]), {"input": n})
        for n, said in enumerate(reasons)
    ]
    groups = diagnose(samples, Scope(("verification",), "python"))
    assert sorted(len(group.cases) for group in groups) == [2, 2, 3]
    assert {group.cause.layer for group in groups} == {"verification"} and sum(group.gain for group in groups) == 1


def test_a_tool_that_acts_is_not_taken_for_one_that_looks():
    looking = "list_orders getUserDetails mcp__shop__check_stock flight_search get_cancel_policy ls 查询订单"
    acting = "delete_list check_out checkIn rename_view find_and_replace get_or_create list_delete 查询并删除"
    assert [name for name in f"{looking} {acting}".split() if only_looks(name)] == looking.split()
