from support.suites import why

PASS, FAIL, ERROR = "passed", "failed", "error"


def check(folder, *rows):
    """Each row is a scorer, an output, and the status that it earns."""
    cases = [{"output": output, "score": [scorer]} for scorer, output, _ in rows]
    judged = folder.cases(folder.suite(cases).eval()).values()
    assert [(*row, why(case)) for row, case in zip(rows, judged, strict=True) if case["status"] != row[2]] == []


def test_equals(folder):
    check(
        folder,
        ({"equals": "007"}, "7", FAIL),
        ({"equals": "007"}, 7, FAIL),
        ({"equals": "1.10"}, "1.1", FAIL),
        ({"equals": "7"}, 7, PASS),
        ({"equals": 1}, True, FAIL),
        ({"equals": "TRUE"}, True, PASS),
        ({"equals": [1]}, [True], FAIL),
        ({"equals": '{"a": 1, "b": 2}'}, '{"b":2,"a":1}', PASS),
        ({"equals": {"a": 1}}, '```json\n{"a": 1}\n```', PASS),
        ({"equals": {"a": 1}}, {"a": 1, "b": 2}, FAIL),
        ({"equals": "a"}, "A ", FAIL),
        ({"equals": "a", "trim": True, "ignore_case": True}, "A ", PASS),
        ({"equals": ""}, "", PASS),
        ({"equals": "a", "not": True}, "b", PASS),
    )


def test_a_long_difference_is_shown_where_it_is(folder):
    lines = [f"line {number}" for number in range(100)]
    case = {"id": "a", "expected": "\n".join(lines), "output": "\n".join(lines).replace("line 50", "line 5O")}
    evidence = folder.cases(folder.suite([case]).eval())["a"]["evidence"][0]
    assert "line 50" in evidence["message"]
    assert "line 5O" in evidence["message"]


def test_contains(folder):
    check(
        folder,
        ({"contains": "九十天"}, "等待期为九十天", PASS),
        ({"contains": ["a", "b"]}, "a", FAIL),
        ({"contains": '["a", "b"]'}, "b a", PASS),
        ({"contains_any": ["a", "b"]}, "a", PASS),
        ({"contains": ["a", "b"], "not": True}, "a", FAIL),
        ({"contains": ["a", "b"], "not": True}, "c", PASS),
        ({"contains": "PARIS", "ignore_case": True}, {"city": "Paris"}, PASS),
        ({"contains": ""}, "anything", ERROR),
        ({"contains": []}, "anything", ERROR),
    )


def test_a_list_contains_its_members_and_no_part_of_a_name(folder):
    spellings = (["d10", "d12"], '["d10", "d12"]', "['d10', 'd12']", "[d10, d12]", {"hits": [{"id": "d10"}, "d12"]})
    check(
        folder,
        *(({"contains": "d1"}, output, FAIL) for output in spellings),
        *(({"contains": ["d12", "d10"]}, output, PASS) for output in spellings),
        ({"contains": "d1", "not": True}, ["d10"], PASS),
        ({"contains": "sk-", "not": True}, ["sk-123"], FAIL),
        ({"contains": 1}, [10, -1, 1.5, True], FAIL),
        ({"contains": "1.50"}, '{"price": 1.50}', PASS),
        ({"contains": "文档1"}, ["文档10"], FAIL),
        ({"contains": "Refund"}, ["Refunds take a week"], PASS),
        ({"contains": '"n": 1'}, {"n": 12}, FAIL),
        ({"contains": '"n": 12'}, {"n": 12}, PASS),
        ({"contains": 'say "no"', "not": True}, {"text": 'I say "no"'}, FAIL),
        ({"contains": "保险"}, '{"text": "\\u4fdd\\u9669"}', PASS),
        ({"contains": "d1"}, "see d10", PASS),
    )


def test_number(folder):
    check(
        folder,
        ({"number": 1234.5}, "It costs $1,234.50.", PASS),
        ({"number": 0.3, "tolerance": 0.1}, "0.4", PASS),
        ({"number": 0.3, "tolerance": 0.1}, "0.41", FAIL),
        ({"number": 200, "relative_tolerance": 0.01}, 202, PASS),
        ({"number": 5}, "−5", FAIL),
        ({"number": 5}, "负5", FAIL),
        ({"number": 500000}, "保额50万元", PASS),
        ({"number": "50万"}, "50亿", FAIL),
        ({"number": 1.5}, "1.5 Million", FAIL),
        ({"number": 5}, "5千克", PASS),
        ({"number": 90}, "等待期９０天", PASS),
        ({"number": 5}, "4, 5 or 6", FAIL),
        ({"number": 5, "tolerance": 100}, "NaN", FAIL),
        ({"number": "five"}, "5", ERROR),
    )


def test_patterns_paths_and_schemas(folder):
    schema = {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}}}
    folder.write("schema.json", schema)
    check(
        folder,
        ({"regex": r"^\d{3}$"}, "123", PASS),
        ({"regex": r"^\d{3}$"}, "1234", FAIL),
        ({"regex": "^(a+)+$", "timeout": 0.3}, "a" * 60 + "!", ERROR),
        ({"equals": 2, "at": "$.items[1].n"}, '{"items": [{"n": 1}, {"n": 2}]}', PASS),
        ({"equals": [1, 2], "at": "$.items[*].n"}, {"items": [{"n": 1}, {"n": 2}]}, PASS),
        ({"equals": 2, "at": "$.none", "not": True}, {}, FAIL),
        ({"contains": "bad", "at": "$.items[*].n", "not": True}, "no JSON at all", FAIL),
        ({"json_schema": True}, "NaN", FAIL),
        ({"json_schema": schema}, '{"id": 1}', PASS),
        ({"json_schema": "schema.json"}, {"id": "1"}, FAIL),
        ({"json_schema": {"$ref": "elsewhere.json"}}, {}, ERROR),
    )


def test_limits_and_tool_calls(folder):
    bot = """
        import time

        def answer(text, trial):
            time.sleep(0.02)
            if text == "paid":
                trial.usage(100, 20, usd=0.1)
            trial.tool("search", {"q": "a", "limit": 5})
            trial.tool("book", {"id": 1})
    """
    rows = [
        ({"max_seconds": 0.01}, "", FAIL),
        ({"max_seconds": 600}, "", PASS),
        ({"max_usd": 0.1}, "paid", PASS),
        ({"max_usd": 0.09}, "paid", FAIL),
        ({"max_usd": 1}, "", ERROR),
        ({"max_tokens": 119}, "paid", FAIL),
        ({"tools": ["book", {"name": "search", "arguments": {"q": "a"}}]}, "", PASS),
        ({"tools": [{"name": "search", "arguments": {"q": "b"}}]}, "", FAIL),
        ({"tools": ["book", "book"]}, "", FAIL),
        ({"tools": ["book", "search"], "order": "same"}, "", FAIL),
        ({"tools": ["search"], "order": "exact"}, "", FAIL),
        ({"tools": "search, book", "order": "exact"}, "", PASS),
        ({"tools": ["delete", "book"], "not": True}, "", FAIL),
    ]
    run = folder.suite([{"input": text, "score": [scorer]} for scorer, text, _ in rows], bot).eval()
    assert [case["status"] for case in folder.cases(run).values()] == [status for *_, status in rows]


def test_several_scorers_are_weighed_and_the_worst_evidence_comes_first(folder):
    scorers = [{"contains": "a", "weight": 3}, {"contains": "b", "name": "has b"}]
    [case] = folder.cases(folder.suite([{"output": "a"}], score=scorers).eval()).values()
    assert (case["status"], case["score"], case["evidence"][0]["source"]) == ("partial", 0.75, "has b")


def test_a_quick_wrong_answer_earns_nothing(folder):
    assert folder.suite([{"output": "a"}], score=[{"equals": "b"}, {"max_seconds": 600}]).eval()["score"] == 0
