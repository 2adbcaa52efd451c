import re
import shutil

import pytest

from trueloop.core.errors import InputError
from trueloop.evals.importers.javascript_patterns import in_python
from trueloop.evals.spec.nunjucks import render
from trueloop.evals.usecases.suites import read_document

from support.model_server import Call, ModelServer, Say

pytestmark = pytest.mark.slow

HOLDS = {"type": "contains", "value": "hi"}


def convert(folder, *flags, **config):
    tests = [{"vars": {"q": "hi"}, "assert": [HOLDS]}]
    folder.write("promptfooconfig.yaml", {"prompts": ["{{q}}"], "providers": ["echo"], "tests": tests, **config})
    return folder.json("import", *flags)


def statuses(folder):
    return [case["status"] for case in folder.cases(folder.eval()).values()]


def judged(folder, rows):
    """Each row is an assertion, an output, and whether promptfoo passes it."""
    made = convert(folder, tests=[{"vars": {"q": output}, "assert": [assertion]} for assertion, output, _ in rows])
    assert made["not_carried"] == []
    wrong = [row for row, status in zip(rows, statuses(folder), strict=True) if status != ("failed", "passed")[row[2]]]
    assert wrong == []


def test_assertions_pass_what_promptfoo_passes(folder):
    folder.write("check.py", "def get_assert(output, context):\n    return {'pass': context['vars']['q'] == output}")
    judged(
        folder,
        [
            ({"type": "is-json"}, "```json\n{}\n```", False),
            ({"type": "contains-json", "value": {"required": ["b"]}}, 'See {"a": 1} and {"b": 2}.', True),
            ({"type": "contains", "value": '["a"]'}, "a", False),
            ({"type": "contains", "value": "d1"}, '["d10"]', True),
            ({"type": "equals", "value": '{"a": 1}'}, '{"a":1}', False),
            ({"type": "equals", "value": {"a": 1}}, '{"a":1}', True),
            ({"type": "regex", "value": r"^\w+$"}, "你好", False),
            ({"type": "starts-with", "value": "{{q | upper}}"}, "ab", False),
            ({"type": "icontains-any", "value": '"A, B", C'}, "a", False),
            ({"type": "not-contains-all", "value": ["a", "b"]}, "a", True),
            ({"type": "levenshtein", "value": "kitten", "threshold": 3}, "sitting", True),
            ({"type": "python", "value": "len(output) / 10"}, "a", True),
            ({"type": "python", "value": "len(output) / 10", "threshold": 0.5}, "a", False),
            ({"type": "not-python", "value": "json.loads(output)"}, "a", False),
            ({"type": "python", "value": "file://check.py"}, "a", True),
            ({"type": "equals", "value": "b", "weight": 0}, "a", True),
        ],
    )


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_javascript_runs_as_a_provider_a_transform_and_an_assertion(folder):
    folder.write("bot.cjs", 'module.exports = class { callApi(prompt) { return {output: `{"said": "${prompt}"}`} } }')
    checks = ["const n = output.length; n === 2", "output === context.vars.q + '!'"]
    tests = [{"vars": {"q": "hi"}, "assert": [{"type": "javascript", "value": check}]} for check in checks]
    convert(folder, providers=[{"id": "file://bot.cjs", "transform": "JSON.parse(output).said"}], tests=tests)
    assert statuses(folder) == ["passed", "failed"]


def test_providers_and_prompts_become_a_matrix_that_sends_what_promptfoo_would(folder):
    folder.write("chat.json", [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "{{q.text}}"}])
    folder.write("prompts.txt", "A {{q.text}}\n---\n{% for n in q.list %}{{n}}{% endfor %}\n")
    with ModelServer(Say("hi")) as server:
        providers = [{"id": f"openai:chat:{name}", "config": {"apiBaseUrl": server.url}} for name in ("a", "o4-x")]
        tests = [{"vars": {"q": {"text": 'say "x"', "list": [1, 2]}}}]
        made = convert(folder, prompts=["file://chat.json", "prompts.txt"], providers=providers, tests=tests)
        assert (made["runs"], made["not_carried"], made["files"]) == (6, [], ["suite.yaml"])
        assert [run["score"] for run in folder.eval()["runs"]] == [1] * 6
    bodies = [request.body for request in server.requests]
    said = {tuple(message["content"] for message in body["messages"]) for body in bodies}
    assert said == {("Be brief.", 'say "x"'), ('A say "x"',), ("12",)}
    settings = {(body["model"], body.get("temperature"), body.get("max_tokens")) for body in bodies}
    assert settings == {("a", 0, 1024), ("o4-x", None, None)}


def test_tables_references_lists_and_thresholds(folder):
    folder.write("tests.csv", "q,__expected1,__expected2\nhi there,starts-with: hi,hi there\n")
    half = {"vars": {"q": "{{w}}", "w": "hi"}, "assert": [HOLDS, {"type": "equals", "value": "x"}]}
    tests = [{"vars": {"q": ["hi", "no"]}}, {**half, "threshold": 0.6}, half, "file://*.csv"]
    default = {"assert": [{"$ref": "#/assertionTemplates/holds"}]}
    convert(folder, tests=tests, defaultTest=default, assertionTemplates={"holds": HOLDS})
    assert statuses(folder) == ["passed", "failed", "passed", "partial", "passed"]
    with pytest.raises(InputError, match="exists already"):
        folder.json("import")


def test_a_script_gets_the_prompt_as_its_argument(folder):
    folder.write("bot.sh", 'printf %s "$1"')
    tests = [{"vars": {"q": "$(id) 'x'"}, "assert": [{"type": "equals", "value": "{{q}}"}]}]
    convert(folder, providers=["exec: sh bot.sh"], tests=tests * 201)
    assert folder.eval("--limit", 2)["score"] == 1
    assert read_document(folder.path / "suite.yaml")["cases"] == "suite.cases.jsonl"


def test_one_provider_a_grader_and_what_differs(folder):
    request = {"url": "http://127.0.0.1:1/ask", "body": {"q": "{{ prompt }}"}, "transformResponse": "json.data[0].text"}
    providers = [
        {"id": "openai:gpt-4o", "config": {"apiKey": "sk-typed-in", "odd": 1}},
        {"id": "https", "config": request},
    ]
    tests = [{"assert": [{"type": "llm-rubric", "value": "Is kind", "threshold": 0.8}]}]
    made = convert(folder, providers=providers, tests=tests)
    assert made["not_carried"] == ["provider 1: 'odd'"] and "no grader is named" in str(made["differences"])
    assert "sk-typed-in" not in (folder.path / "suite.yaml").read_text()
    convert(folder, "--provider", 2, "-o", "one.yaml", providers=providers, tests=tests)
    suite = read_document(folder.path / "one.yaml")
    assert (suite["target"]["http"]["body"], suite["target"]["http"]["output"]) == (
        {"q": "{{input}}"},
        "$.data[0].text",
    )
    assert "matrix" not in suite and suite["cases"][0]["score"][0]["pass_at"] == 0.8


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"providers": ["replicate:x"]}, "has no counterpart"),
        ({"prompts": ["{{ q | shout }}"]}, "No filter named 'shout'"),
        ({"prompts": ["file://none.txt"]}, "none.txt: cannot be read"),
        ({"tests": [7]}, "is not laid out as a promptfoo config"),
        ({"tests": [{"$ref": "#/tests/0"}]}, "leads back to itself"),
        ({"tests": [{"assert": [{"type": "perplexity"}]}]}, "no test could be carried over"),
    ],
)
def test_what_cannot_be_converted_is_explained(folder, config, message):
    with pytest.raises(InputError, match=message):
        convert(folder, **config)
    assert not (folder.path / "suite.yaml").exists()


def test_a_test_does_not_pass_without_what_was_lost(folder):
    lossy = [
        {"assert": [HOLDS, {"type": "moderation"}]},
        {"assert": [HOLDS], "provider": "openai:gpt-5"},
        {"assert": [HOLDS], "options": {"transformVars": "vars"}},
        {"assert": [HOLDS, {"type": "moderation", "weight": 0}]},
    ]
    made = convert(folder, tests=[{"vars": {"q": f"hi {number}"}, **test} for number, test in enumerate(lossy)])
    assert "3 cases cannot pass" in folder.stderr and len(made["not_carried"]) == 3
    assert statuses(folder) == ["error", "error", "error", "passed"]


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ yes }} {{ none }} {{ gone.deep }} {{ list }} {{ list.length }} {{ 4 / 2 }}", "true   1,2 2 2"),
        ("{{ order.items }} {{ order | dump }}", 'tea {"items":"tea"}'),
        ("{% for key, value in order %}{{ key }}={{ value }}{% endfor %}\n", "items=tea\n"),
        ("{% if empty %}a{% endif %}{% if 1 === 2 %}b{% elseif yes !== null %}c{% endif %}", "ac"),
        ("{% raw %}{{ a === b }}{% endraw %} {{ text }}", "{{ a === b }} <{{ yes }}>"),
    ],
)
def test_nunjucks_has_javascripts_ways(template, text):
    values = {"yes": True, "none": None, "list": [1, 2], "empty": [], "order": {"items": "tea"}, "text": "<{{ yes }}>"}
    assert render(template, values) == text


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [("a$", "a\n", False), (r"\d", "٣", False), (r"a[\s]b", "a\u3000b", True), (r"(?<x>a)\k<x>[$.]", "aa$", True)],
)
def test_patterns_match_as_in_javascript(pattern, text, matches):
    assert bool(re.search(in_python(pattern), text)) == matches


def test_older_functions_are_called_as_tools_and_read_in_their_own_form(folder):
    function = {"name": "weather", "parameters": {"type": "object", "required": ["city"]}}
    checks = [{"type": "is-valid-openai-function-call"}, {"type": "python", "value": "output['name'] == 'weather'"}]
    with ModelServer(Call("weather", {"city": "Lima"}), Call("weather", {})) as server:
        provider = {"id": "openai:m", "config": {"apiBaseUrl": server.url, "functions": [function]}}
        tests = [{"vars": {"q": ["a", "b"]}, "assert": checks}]
        convert(folder, providers=[provider], tests=tests, evaluateOptions={"maxConcurrency": 1})
        assert statuses(folder) == ["passed", "partial"]
