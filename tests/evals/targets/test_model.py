"""A real client against a scripted server: this proves the plumbing, not any model's answers."""

import json

import pytest

from trueloop import InputError

from support.model_server import Call, Fail, ModelServer, Say


def at(server, **keys):
    return {"model": {"name": "scripted", "url": server.url, **keys}}


def said(request):
    return [(message["role"], message["content"]) for message in request.body["messages"]]


def test_prompts_from_files_with_reasoning_and_cost(evaluate, folder):
    (folder / "system.md").write_bytes("你是{{role}}。\r\n请简短回答。\r\n".encode("utf-8-sig"))
    case = {"input": "{{id}}", "vars": {"role": "客服"}, "expected": "好"}
    with ModelServer(Fail(429, {"Retry-After": "0"}), Say("<think>Easy.</think>好")) as server:
        target = at(server, system_file="system.md", prompt="Q: {{input}}", price={"input": 2, "output": 10})
        results = evaluate(target, {"a": case})
    assert said(server.requests[1]) == [("system", "你是客服。\n请简短回答。"), ("user", "Q: {{id}}")]
    assert (results.statuses["a"], results["a"]["usage"]["usd"]) == ("passed", 0.0025)
    assert results.steps("a", "reasoning")[0]["output"] == "Easy."


def test_steps_are_the_turns_of_one_conversation(evaluate):
    case = {"steps": [{"input": "Pick a number", "as": "number"}, "Double {{number}}"], "expected": "14"}
    with ModelServer(Say("7"), Say("14")) as server:
        evaluate(at(server), {"a": case}).run.assert_passed()
    assert said(server.requests[1]) == [("user", "Pick a number"), ("assistant", "7"), ("user", "Double 7")]


def test_an_input_may_be_a_conversation_so_far(evaluate):
    talk = [("user", "Hi"), ("assistant", "Hello"), ("user", "Bye")]
    case = {"input": [{"role": role, "content": text} for role, text in talk], "expected": "Bye"}
    with ModelServer(Say("Bye")) as server:
        evaluate(at(server), {"a": case})
    assert said(server.requests[0]) == talk


def test_no_answer_is_an_error_even_where_silence_would_pass(evaluate):
    with ModelServer(Fail(400)) as server:
        results = evaluate(at(server), {"a": {"input": "x", "score": [{"contains": "sorry", "not": True}]}})
    assert results.why("a").startswith("error: scripted gave no answer")


@pytest.mark.parametrize("content", [b"Hello", b"<html>A login page</html>", b"{}", b'{"choices": []}'])
@pytest.mark.parametrize("kind", ["application/json", "text/html"])
def test_a_server_that_is_no_model_is_explained(content, kind, serve, evaluate):
    server = serve(lambda seen: (200, {"Content-Type": kind}, content))
    results = evaluate(at(server, retries=0), {"a": {"input": "x", "expected": "x"}})
    assert results.why("a").startswith("error: scripted gave no answer")


def test_a_prompt_that_shows_no_case_is_refused(evaluate):
    with pytest.raises(InputError, match="no case would be seen"):
        evaluate({"model": {"name": "openai:m", "prompt": "Answer {input}"}}, {"a": {"input": "x", "expected": "x"}})


def replying(text, reason="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": reason}
    return lambda seen: {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]}


def test_a_reply_cut_at_its_limit_is_an_error_unless_that_is_meant(serve, evaluate):
    server, case = (
        serve(replying("I am", "length")),
        {"a": {"input": "x", "score": [{"contains": "sorry", "not": True}]}},
    )
    assert evaluate(at(server, max_tokens=2), case).why("a").startswith("error: the reply was cut short")
    assert json.loads(server.seen[0].body)["max_tokens"] == 2
    assert evaluate(at(server, max_tokens=2, score_cut_replies=True), case).statuses == {"a": "passed"}


def test_a_judge_cut_at_its_limit_has_not_judged(serve, evaluate):
    draft = '```json\n{"score": 1, "evidence": ["Lima"]}\n```\nOn second thoughts'
    rubric = {**at(serve(replying(draft, "length"))), "dimensions": ["It names the city"]}
    assert "cut short" in evaluate("recorded", {"a": {"output": "Lima", "score": [{"rubric": rubric}]}}).why("a")


@pytest.mark.parametrize(
    ("reply", "output"), [("Lima? No.\n</think>\n\nQuito", "Quito"), ("Write </think> last", "Write </think> last")]
)
def test_thinking_with_only_a_closing_tag_is_no_part_of_the_answer(reply, output, serve, evaluate):
    evaluate(at(serve(replying(reply))), {"a": {"input": "x", "expected": output}}).run.assert_passed()


def test_a_prompt_that_the_server_cut_to_its_context_is_an_error(serve, evaluate):
    usage = {"prompt_tokens": 1024, "completion_tokens": 1, "total_tokens": 1025}
    server = serve(lambda seen: replying("a")(seen) | {"usage": usage})
    cases = {name: {"input": "word " * size, "expected": "a"} for name, size in (("fits", 1000), ("long", 2400))}
    assert evaluate(at(server), cases).statuses == {"fits": "passed", "long": "error"}


ORDER = {"type": "function", "function": {"name": "get_order", "parameters": {"type": "object"}}}


def test_a_call_that_nothing_answers_is_the_output_and_settings_reach_the_server(evaluate, monkeypatch):
    monkeypatch.setenv("TEAM", "a-long-team-key")
    keys = {"settings": {"top_k": 7}, "headers": {"X-Team": "{{env.TEAM}}"}, "json_schema": {"type": "object"}}
    score = [{"tools": [{"name": "get_order", "arguments": {"id": 42}}]}]
    with ModelServer(Call("get_order", {"id": 42})) as server:
        results = evaluate(at(server, tools=[ORDER], **keys), {"a": {"input": "Where?"}}, score=score)
    (request,) = server.requests
    assert results.run.passed and results["a"]["output"][0]["function"]["name"] == "get_order"
    assert (request.body["top_k"], request.headers["x-team"]) == (7, "a-long-team-key")
    assert request.body["response_format"]["json_schema"]["schema"] == {"type": "object"}


def test_tools_answer_from_a_script_or_a_function_and_a_wrong_call_is_told(evaluate, folder):
    (folder / "shop.py").write_text("def add(a, b):\n    return a + b\n")
    (folder / "tools.yaml").write_text("- {name: add, python: 'shop:add'}")
    calls = [Call("get_order", {"id": 4}), Call("add", {"a": 1}), Call("fly", {}), Call("add", {"a": 1, "b": 2})]
    with ModelServer(*calls, Say("3")) as server:
        target = at(server, tools=[{**ORDER, "result": "{{arguments.id}} is {{state}}"}], tools_file="tools.yaml")
        results = evaluate(target, {"a": {"input": "x", "vars": {"state": "late"}, "expected": "3"}})
    told = [text for role, text in said(server.requests[-1]) if role == "tool"]
    assert (told[0], told[2:]) == ("4 is late", ["Error: there is no tool called fly", "3"]) and "'b'" in told[1]
    assert results.run.passed and [step.get("output") for step in results.steps("a", "tool")][::3] == ["4 is late", 3]


def test_a_model_that_calls_tools_for_ever_is_an_error(evaluate):
    with ModelServer(Call("get_order", {})) as server:
        target = at(server, tools=[{**ORDER, "result": "ok"}], tool_rounds=2)
        results = evaluate(target, {"a": {"input": "x", "expected": "x"}})
    assert len(server.requests) == 3 and "still calling tools" in results.why("a")


def test_a_chat_from_a_file_begins_a_conversation_once(evaluate, folder):
    (folder / "chat.yaml").write_text('- {role: system, content: Be brief.}\n- {role: user, content: "Q: {{input}}"}')
    with ModelServer(Say("A")) as server:
        evaluate(at(server, prompt_file="chat.yaml"), {"a": {"steps": ['say "1"', "2"], "expected": "A"}})
    assert [text for _, text in said(server.requests[1])] == ["Be brief.", 'Q: say "1"', "A", "Q: 2"]


@pytest.mark.parametrize(("turns", "heard"), [(5, "Hi|Order 4"), (1, "Hi")])
def test_a_simulated_user_talks_until_its_goal_or_its_limit(turns, heard, evaluate, folder):
    (folder / "bot.py").write_text("SAID = []\ndef chat(text):\n    SAID.append(text)\n    return '|'.join(SAID)\n")
    moves = [{"message": "Hi"}, {"message": "Order 4"}, {"done": True}]
    with ModelServer(*(Say(json.dumps(move)) for move in moves)) as server:
        case = {"input": "Get a refund", "expected": heard}
        evaluate({"python": "bot:chat"}, {"a": case}, user={**at(server), "turns": turns}).run.assert_passed()
    assert "Get a refund" in server.requests[0].text


def test_similarity_is_the_cosine_to_the_nearest_reference(serve, evaluate):
    vectors = {"north": [0, 2], "east": [1, 0], "mostly north": [0.6, 0.8], "south": [0, -1]}

    def embed(seen):
        texts = json.loads(seen.body)["input"]
        data = [{"object": "embedding", "index": at, "embedding": vectors[text]} for at, text in enumerate(texts)]
        return {"object": "list", "model": "m", "data": data, "usage": {"prompt_tokens": 3, "total_tokens": 3}}

    cases = {text: {"output": text, "expected": ["east", "north"]} for text in ("mostly north", "south")}
    results = evaluate("recorded", cases, score=[{"similar": "{{expected}}", **at(serve(embed))}])
    assert [(results[name]["status"], results[name]["score"]) for name in cases] == [("passed", 0.8), ("failed", 0)]


def test_the_content_verifier_checks_an_answer_against_what_was_retrieved(evaluate):
    passages = ["The ferry takes 40 minutes.", "A ticket costs $12."]
    cases = {cost: {"output": {"answer": f"A ticket costs ${cost}.", "passages": passages}} for cost in ("12", "15")}
    score = [{"content": {"source": "{{output.passages}}"}, "at": "$.answer"}]
    assert evaluate("recorded", cases, score=score).statuses == {"12": "passed", "15": "failed"}
