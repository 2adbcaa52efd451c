import pytest

from trueloop.core.errors import InputError
from trueloop.evals.usecases.suites import read_suite

CONFIG = """
    description: Greetings
    prompts: [file://prompts.txt]
    providers: [echo, openai:gpt-5]
    defaultTest:
      assert: [{type: not-contains, value: sorry}]
    tests:
      - description: each name
        vars: {input: [Ann, 李雷]}
        assert: [{type: equals, value: "Hello {{input}}"}]
      - vars: {input: Bob}
        threshold: 0.5
        assert:
          - {type: icontains-all, value: [HELLO, bob]}
          - {type: javascript, value: output.length < 5}
      - file://tests.csv
    outputPath: out.json
"""


def convert(folder, *flags, **config):
    tests = [{"vars": {"q": "hi"}, "assert": [{"type": "contains", "value": "hi"}]}]
    folder.write("promptfooconfig.yaml", {"prompts": ["Say {{q}}"], "providers": ["echo"], "tests": tests, **config})
    return folder.json("import", *flags)


def test_a_config_becomes_a_suite_that_runs_and_names_what_it_lost(folder):
    folder.write("promptfooconfig.yaml", CONFIG)
    folder.write("prompts.txt", "Hello {{input}}\n---\nBye {{input}}\n")
    folder.write("tests.csv", "input,__expected1,__expected2\nCy,starts-with: Hello,Hello Cy\nsorry,regex: H.llo,\n")
    lost = "\n".join(folder.json("import")["not_carried"])
    for part in (
        "config: 'outputPath'",
        "provider 2",
        "prompt 2",
        "test 2: 'threshold'",
        "test 2: the assertion 'javascript'",
    ):
        assert part in lost
        assert part in (folder.path / "suite.yaml").read_text()
    cases = folder.cases(folder.eval())
    assert [case["status"] for case in cases.values()] == ["passed", "passed", "error", "passed", "partial"]
    assert cases["each name"]["input"] == "Hello Ann"
    with pytest.raises(InputError, match="exists already"):
        folder.json("import")


def test_a_test_that_lost_every_assertion_cannot_pass(folder):
    with pytest.raises(InputError, match="no test could be carried over"):
        convert(folder, tests=[{"vars": {"q": "a"}, "assert": [{"type": "similar", "value": "a"}]}])
    assert not (folder.path / "suite.yaml").exists()


def test_a_script_gets_the_prompt_as_its_argument(folder):
    folder.write("bot.sh", 'printf %s "$1"')
    tests = [{"vars": {"q": "$(id) 'x'"}, "assert": [{"type": "equals", "value": "Say {{q}}"}]}]
    convert(folder, providers=["exec: sh bot.sh"], tests=tests * 201)
    assert folder.eval("--limit", 2)["score"] == 1
    assert read_suite(folder.path / "suite.yaml").cases == "suite.cases.jsonl"


def test_http_and_model_providers(folder):
    request = {"url": "http://127.0.0.1:1/ask", "body": {"q": "{{ prompt }}"}, "transformResponse": "json.data[0].text"}
    providers = [
        {"id": "https", "config": request},
        {"id": "openai:chat:gpt-5", "config": {"temperature": 0, "seed": 1}},
    ]
    convert(folder, providers=providers)
    http = read_suite(folder.path / "suite.yaml").target.http
    assert (http.body, http.output) == ({"q": "{{input}}"}, "$.data[0].text")
    made = convert(folder, "--provider", 2, "-o", "model.yaml", providers=providers)
    model = read_suite(folder.path / "model.yaml").target.model
    assert (model.name, model.temperature, model.prompt) == ("openai:gpt-5", 0, "Say {{q}}")
    assert "provider: 'seed'" in made["not_carried"]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"providers": ["file://provider.js"]}, "has no counterpart"),
        ({"prompts": ["{% if q %}a{% endif %}"]}, "Nunjucks"),
        ({"prompts": ["file://none.txt"]}, "none.txt: cannot be read"),
        ({"tests": [7]}, "is not laid out as a promptfoo config"),
        ({"prompts": ["{{other}}"]}, "there is no 'other'"),
    ],
)
def test_what_cannot_be_converted_is_explained(folder, config, message):
    with pytest.raises(InputError, match=message):
        convert(folder, **config)


HOLDS = {"type": "contains", "value": "hi"}


@pytest.mark.parametrize(
    ("test", "status"),
    [
        ({"assert": [HOLDS, {"type": "javascript", "value": "output.length > {{n}}"}]}, "error"),
        ({"assert": [{"type": "similar", "value": "a"}]}, "error"),
        ({"assert": [HOLDS, {"type": "assert-set", "assert": [HOLDS]}]}, "error"),
        ({"assert": [HOLDS], "options": {"transform": "output.slice(0, 1)"}}, "error"),
        ({"assert": [HOLDS], "provider": "openai:gpt-5"}, "error"),
        ({"assert": [HOLDS, {"type": "javascript", "value": "false", "weight": 0}]}, "passed"),
    ],
)
def test_a_test_does_not_pass_without_what_was_lost(folder, test, status):
    convert(folder, tests=[{"vars": {"q": "hi"}, "assert": [HOLDS]}, {"vars": {"q": "hi!"}, **test}])
    assert ("1 case cannot pass" in folder.stderr) == (status == "error")
    assert [case["status"] for case in folder.cases(folder.eval()).values()] == ["passed", status]


def test_no_test_passes_without_its_providers_transform(folder):
    convert(folder, providers=[{"id": "echo", "transform": "output.slice(0, 1)"}])
    assert folder.eval()["counts"]["error"] == 1
