"""Ten promptfoo configs, run by promptfoo and, after `import`, by trueloop: are the requests and verdicts the same?

    unshare -rn sh -c 'ip link set lo up && python benchmarks/promptfoo_parity.py PROMPTFOO [CONFIG ...]'

Both talk to one scripted server. A judge's requests are left out, since each tool asks in its own words. So are the
fields that only state a default. promptfoo reports to its makers, hence the network namespace.
It exits 1 on a difference.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from peers import QUIET
from scratch import TRUELOOP, scratch

STATE_A_DEFAULT = {"stream": False, "tool_choice": "auto"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"type": "function", "function": {"name": "weather", "description": "Today's.", "parameters": SCHEMA}}
requests = []


class Server(BaseHTTPRequestHandler):
    """A model that repeats its last message, a judge that scores by a word in it, and a plain service."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])), parse_int=float)  # 0 is 0.0.
        if body.get("model") != "judge":
            requests.append({key: value for key, value in body.items() if (key, value) not in STATE_A_DEFAULT.items()})
        reply = json.dumps(completion(body) if "messages" in body else {"data": [body]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


def completion(body):
    message = {"role": "assistant", "content": body["messages"][-1]["content"]}
    if body["model"] == "judge":
        score = 1 if "superb" in message["content"] else 0.6 if "fair" in message["content"] else 0
        message["content"] = json.dumps({"pass": score > 0, "score": score, "reason": "So."})
    elif "tools" in body:
        call = {"id": "c", "type": "function", "function": {"name": "weather", "arguments": message["content"]}}
        message |= {"content": None, "tool_calls": [call]}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "choices": choices,
        "usage": usage,
    }


def on(outputs, *assertions, **keys):
    """Every assertion on every output, each pair as a test."""
    return [{"vars": {"q": output}, "assert": [assertion], **keys} for output in outputs for assertion in assertions]


def check(kind, value=None, **keys):
    return {"type": kind, **({} if value is None else {"value": value}), **keys}


def configs(url):
    """By name, a config's keys and its files."""

    def model(name="m", **config):
        return {"id": f"openai:chat:{name}", "config": {"apiBaseUrl": url, **config}}

    plain, cities = {"prompts": ["{{q}}"], "providers": [model()]}, ['{"city": "Lima"}', '{"town": 1}']
    texts = [
        *(check("contains", '["d1"]'), check("contains", "d1"), check("icontains-any", '"A, B", 好'), check("is-json")),
        *(check("equals", '{"a": 1}'), check("equals", {"a": 1}), check("regex", r"^\w+$"), check("starts-with", "{")),
        *(check("not-contains-all", ["a", "1"]), check("contains-json", {"required": ["a"]}), check("word-count", 1)),
    ]
    yield "texts", {**plain, "tests": on(['ids ["d10"]', 'x {"a":1}', "```json\n{}\n```", "你好", "abc"], *texts)}, {}
    chat = [{"role": "system", "content": "Be {{mood}}."}, {"role": "user", "content": "{{q}}"}]
    files = {
        "chat.json": chat,
        "chat.yaml": '- role: user\n  content: "Y {{q}}"\n',
        "p.txt": "A {{q}}\n---\nB\n",
        "p.md": "M {{q}}\n",
    }
    providers = [model(temperature=0.5, seed=3, stop=["x"]), model("o3-mini", reasoning_effort="low")]
    tests = [{"vars": {"q": ['say "a"\nnow', "李雷"], "mood": "file://p.md"}, "assert": [check("contains", "Y")]}]
    yield "matrix", {"prompts": [f"file://{name}" for name in files], "providers": providers, "tests": tests}, files
    prompt = "{% for k, v in o %}{{k}}={{v}};{% endfor %}{{o}} {{l}} {{o|dump}} {{l.length}} {{gone}} {{n|upper}} {{b}}"
    values = {"o": {"items": [1, 2.5]}, "l": [1, 2], "b": True, "n": "<{{w}}>", "w": "in"}
    yield "nunjucks", {**plain, "prompts": [prompt], "tests": [{"vars": values}]}, {}
    python = [
        check("python", "len(output) / 10", threshold=0.3),
        check("python", "file://c.py"),
        check("python", "n = 2\nreturn len(output) > n"),
    ]
    files = {
        "c.py": "def get_assert(output, context):\n    return {'pass': 'a' in output, 'score': 0.5, 'reason': 'So'}\n"
    }
    yield "python", {**plain, "tests": on(["a", "bcde"], *python, check("levenshtein", "ab", threshold=1))}, files
    script = [check("javascript", "output.city === 'Lima'"), check("not-javascript", "Object.keys(output).length / 4")]
    tests = on(
        cities,
        *script,
        check("equals", "Lima", transform="output.city ?? ''"),
        options={"transform": "JSON.parse(output.slice(2))"},
    )
    yield "javascript", {**plain, "prompts": ["> {{q}}"], "tests": tests}, {}
    chat = ['[{"role": "user", "content": "{{q}}"}]']
    calls = on(cities, check("is-valid-openai-tools-call"), check("javascript", "output[0].function.name == 'weather'"))
    yield "tools", {"prompts": chat, "providers": [model(tools="file://t.json")], "tests": calls}, {"t.json": [TOOL]}
    form = {"type": "json_schema", "json_schema": {"name": "city", "schema": SCHEMA}}
    tests = on(
        cities,
        check("javascript", "output.city == 'Lima'"),
        check("contains", '"city":"Lima"'),
        check("is-json", SCHEMA),
    )
    yield "structured", {"prompts": chat, "providers": [model(response_format=form)], "tests": tests}, {}
    tests = on(["superb", "fair", "poor"], *(check("llm-rubric", "Is fine", threshold=bar) for bar in (0.5, 0.8)))
    tests += [
        {"vars": {"q": "ab"}, "threshold": bar, "assert": [{"$ref": "#/assertionTemplates/a"}, check("equals", "")]}
        for bar in (0.7, 0.8)
    ]
    default = {"options": {"provider": model("judge")}}
    yield (
        "judged",
        {
            **plain,
            "tests": tests,
            "defaultTest": default,
            "assertionTemplates": {"a": check("contains", "a", weight=3)},
        },
        {},
    )
    request = {
        "method": "POST",
        "headers": {"Content-Type": "application/json"},
        "body": {"q": "{{prompt}}", "who": "I am {{id}}"},
    }
    providers = [
        {"id": url, "config": {**request, "transformResponse": code}}
        for code in ("json.data[0].q", "json.data.map(x => x.who).join()")
    ]
    files = {"t.csv": 'q,id,__expected\n"a ""b""",7,icontains: A "B"\nc,8,I am 8\n'}
    yield "http", {"prompts": ["{{q}}"], "providers": providers, "tests": "file://t.csv"}, files
    files = {
        "bot.py": "def call_api(prompt, options, context):\n    return {'output': prompt + options['config']['end']}\n",
        "bot.cjs": "module.exports = class { id() { return 'js' } async callApi(p, c) { return {output: c.vars.q} } }",
        "bot.sh": 'echo "$1!"',
        "make.py": "def prompt(context):\n    return context['vars']['q'].upper() + ' {{q}}'\n",
    }
    providers = [{"id": "file://bot.py", "config": {"end": "!"}}, "file://bot.cjs", "exec: sh bot.sh", "echo"]
    tests = on(["a"], check("equals", "A a!"), check("equals", "a"))
    yield "scripts", {"prompts": ["file://make.py:prompt", "{{q}}"], "providers": providers, "tests": tests}, files


def sent():
    bodies = sorted(json.dumps(body, sort_keys=True, ensure_ascii=False) for body in requests)
    requests.clear()
    return bodies


def by_promptfoo(project, program):
    """For each provider with each prompt, whether each test passed."""
    project.run(program, "eval", "--no-cache", "--no-table", "--no-progress-bar", "--no-write", "-o", "out.json")
    results = json.loads((project.dir / "out.json").read_text())["results"]["results"]
    columns = sorted({result["promptIdx"] for result in results})
    in_order = sorted(results, key=lambda result: result["testIdx"])
    return [[result["success"] for result in in_order if result["promptIdx"] == column] for column in columns]


def by_trueloop(project):
    def printed(*arguments):
        return json.loads(project.run(*TRUELOOP, *arguments, "--json"))

    if lost := printed("import")["not_carried"]:
        print(f"  not carried: {lost}")
    made = printed("eval")
    shown = (printed("show", run["id"]) for run in made.get("runs", [made]))
    return [[case["status"] == "passed" for case in run["cases"]] for run in shown]


def main():
    server, differing = ThreadingHTTPServer(("127.0.0.1", 0), Server), 0
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name, config, files in configs(f"http://127.0.0.1:{server.server_port}/v1"):
        if sys.argv[2:] and name not in sys.argv[2:]:
            continue
        with scratch() as project:
            project.env = {"PATH": project.env["PATH"], "HOME": str(project.top), "OPENAI_API_KEY": "dummy", **QUIET}
            project.commit({**files, "promptfooconfig.yaml": config})
            theirs, ours = (by_promptfoo(project, sys.argv[1]), sent()), (by_trueloop(project), sent())
        outcome = "same" if theirs == ours else "DIFFERENT"
        verdicts = [verdict for column in theirs[0] for verdict in column]
        print(
            f"{name}: {len(theirs[1])} requests, {sum(verdicts)} of {len(verdicts)} pass: {outcome}",
            flush=True,
        )
        for their_part, our_part in zip(theirs, ours, strict=True):
            if their_part != our_part:
                print(f"  promptfoo: {[each for each in their_part if each not in our_part][:3]}")
                print(f"  trueloop:  {[each for each in our_part if each not in their_part][:3]}")
        differing += theirs != ours
    sys.exit(bool(differing))


if __name__ == "__main__":
    main()
