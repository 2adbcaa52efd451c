"""Each preset drives its real CLI against a scripted model. This proves the plumbing, and no model's ability."""

import json
import subprocess
import time

import pytest

from trueloop.agents import Price, Turn, resolve
from trueloop.workcopy.sandbox.spec import Isolation

from support import model_server
from support.model_server import INPUT_TOKENS, OUTPUT_TOKENS, Call, Fail, Say, Shell
from support.real_agents import KEY, NAMES, URL, RealAgent

pytestmark = pytest.mark.slow

BRIEF = "# Task\n\nMake calc.py answer 42. 答案是 42 🎯, not {{ 41 }}.\n"
every_cli = pytest.mark.parametrize("name", NAMES)


@pytest.fixture
def cli(name, tmp_path):
    return RealAgent(name, tmp_path)


def work(cli, run_dir, *steps, arguments="", price=None, timeout=300, **turn):
    server = cli.server(*steps)
    agent = resolve(f"{cli.name} {arguments}", price=price)
    return cli.work(agent, run_dir, Turn(BRIEF, 1, timeout, env=cli.env, **turn), server), server


def changes(run_dir):
    return subprocess.check_output(
        ["git", "status", "--short", "--ignored"], cwd=run_dir.folder, text=True
    ).splitlines()


@every_cli
def test_edits_replies_and_tells_what_it_used(cli, run_dir):
    steps = cli.edits("calc.py", "    return 41", "    return 42", {"notes": "加一"}, f"Fixed it with {KEY}.")
    report, server = work(cli, run_dir, *steps, price=Price(2, 10))

    assert (report.exit_code, report.trouble) == (0, None), report.transcript
    assert changes(run_dir) == [" M calc.py"]
    assert "return 42" in (run_dir.folder / "calc.py").read_text()
    assert "return 41" in (run_dir.checkout / "calc.py").read_text()
    assert any("答案是 42 🎯, not {{ 41 }}." in request.text for request in server.requests)
    assert report.reply.notes == "加一"
    assert "Fixed it with [secret]." in report.last_words
    assert "return 42" in report.transcript
    assert KEY not in repr(report)
    assert report.usage.input_tokens == len(steps) * INPUT_TOKENS
    assert report.usage.output_tokens == len(steps) * OUTPUT_TOKENS
    assert report.usage.usd > 0


LOGIN = "dummy-login-of-no-value"
_SUBSCRIPTION = {"accessToken": LOGIN, "refreshToken": LOGIN, "expiresAt": 2**45, "scopes": ["user:inference"]}
LOGINS = {
    "claude": (".claude/.credentials.json", json.dumps({"claudeAiOauth": _SUBSCRIPTION})),
    "codex": (".codex/auth.json", json.dumps({"OPENAI_API_KEY": LOGIN})),
    "gemini": (".env", f"GEMINI_API_KEY={LOGIN}"),
    "opencode": (".local/share/opencode/auth.json", json.dumps({"s": {"type": "api", "key": LOGIN}})),
    "mini": (".config/mini-swe-agent/.env", f"OPENAI_API_KEY={LOGIN}"),
    "aider": (".aider.conf.yml", f"openai-api-key: {LOGIN}"),
}


def files_in(folder):
    return {path: path.read_text() for path in folder.rglob("*") if path.is_file()}


@every_cli
def test_it_signs_in_by_its_login_file_and_leaves_the_home_folder_as_it_was(cli, make_run_dir):
    cli.env = {name: value for name, value in cli.env.items() if value != KEY}
    for path, text in files_in(cli.home).items():
        text = text.replace('env_key = "SCRIPTED_KEY"', "requires_openai_auth = true")
        path.write_text(text.replace(', "apiKey": "{env:SCRIPTED_KEY}"', ""))
    name, login = LOGINS[cli.name]
    (cli.home / name).parent.mkdir(parents=True, exist_ok=True)
    (cli.home / name).write_text(login)
    before = files_in(cli.home)
    report, server = work(cli, make_run_dir(Isolation.SANDBOX), cli.ends("Hello"))
    assert (report.exit_code, report.trouble) == (0, None), report
    assert LOGIN in str(server.requests[-1].headers)
    assert files_in(cli.home) == before


@pytest.mark.parametrize("name", ["claude"])
def test_claude_signs_for_bedrock_with_a_profile(cli, make_run_dir, monkeypatch):
    del cli.env["ANTHROPIC_API_KEY"]
    for route in ("/invoke", "/invoke-with-response-stream"):
        monkeypatch.setitem(model_server._DIALECTS, route, next(iter(model_server._DIALECTS.values())))
    cli.env |= {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": URL, "AWS_REGION": "us-east-1"}
    cli.env |= {"AWS_PROFILE": "work", "AWS_EC2_METADATA_DISABLED": "true"}
    (cli.home / ".aws").mkdir()
    (cli.home / ".aws/credentials").write_text(f"[work]\naws_access_key_id={LOGIN}\naws_secret_access_key={KEY}\n")
    report, server = work(cli, make_run_dir(Isolation.SANDBOX), Fail(400))
    assert any(f"Credential={LOGIN}/" in str(request.headers) for request in server.requests), report


@every_cli
@pytest.mark.parametrize(("status", "kind"), [(401, "unreachable"), (429, "rate_limited")])
def test_a_model_that_refuses(cli, run_dir, status, kind):
    report, server = work(cli, run_dir, Fail(status, {"retry-after": 1}))
    assert server.requests
    assert report.trouble.kind == kind, report
    assert report.trouble.message
    assert changes(run_dir) == []


@every_cli
def test_talk_of_errors_is_not_trouble(cli, make_run_dir):
    events = [
        {"type": "turn.failed", "error": {"message": "unexpected status 429 Too Many Requests"}},
        {"type": "result", "is_error": True, "api_error_status": 429, "error": {"type": "RetryableQuotaError"}},
        {"type": "error", "error": {"name": "APIError", "data": {"statusCode": 429}}},
    ]
    words = "\n".join([*map(json.dumps, events), "litellm.RateLimitError: You've hit your usage limit"])
    run_dir = make_run_dir()
    (run_dir.folder / "log.txt").write_text(words)
    steps = [] if cli.name == "aider" else [Shell("cat log.txt; cat log.txt >&2")]
    report, _ = work(cli, run_dir, *steps, cli.ends(words))
    assert "litellm.RateLimitError" in report.transcript
    assert report.trouble is None


@every_cli
def test_a_reviewer_replies_but_cannot_edit(cli, run_dir):
    if cli.name == "mini" and not run_dir.confined:
        pytest.skip("only the sandbox keeps mini from editing")
    verdict = {"approved": False}
    steps = cli.edits("calc.py", "    return 41", "    return 42", {}, "")[:1]
    if cli.name == "aider":
        steps = [Say(f"{steps[0].text}\n{json.dumps(verdict)}")]
    elif run_dir.confined:
        steps += [Shell(f"echo '{json.dumps(verdict)}' > \"$TRUELOOP_REPLY\""), cli.ends("Not yet.")]
    else:
        steps += [Say(f"Not yet.\n```json\n{json.dumps(verdict, indent=2)}\n```")]
    report, _ = work(cli, run_dir, *steps, read_only=True)
    assert changes(run_dir) == []
    assert report.reply.data == verdict, report.transcript


@every_cli
def test_an_option_that_it_does_not_know(cli, make_run_dir):
    report, _ = work(cli, make_run_dir(), Say("Hello"), arguments="--no-such-option")
    assert report.trouble.kind == "cannot_start", report


@pytest.mark.parametrize(
    ("name", "tool", "path"),
    [("claude", "Write", "file_path"), ("gemini", "write_file", "file_path"), ("opencode", "write", "filePath")],
)
def test_its_own_file_tool_can_write_in_the_copy_and_the_reply(cli, run_dir, tool, path):
    files = {run_dir.seen_at / "new.py": "x = 1\n", run_dir.exchange / "reply.json": '{"notes": "by tool"}'}
    steps = [Call(tool, {path: str(file), "content": content}) for file, content in files.items()]
    report, _ = work(cli, run_dir, *steps, Say("Done."))
    assert changes(run_dir) == ["?? new.py"], report.transcript
    assert report.reply.notes == "by tool", report.transcript


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_usage_limit_tells_when_it_ends_and_what_was_used_before(cli, make_run_dir):
    reset = int(time.time()) + 7200
    if cli.name == "claude":  # Only a subscription has such limits.
        cli.env["CLAUDE_CODE_OAUTH_TOKEN"] = cli.env.pop("ANTHROPIC_API_KEY")
    headers = {"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": reset}
    limit = Fail(429, headers, {"type": "usage_limit_reached", "resets_at": reset})
    began = time.time()
    report, _ = work(cli, make_run_dir(Isolation.SANDBOX), Shell("true"), limit)
    assert report.trouble.kind == "rate_limited"
    assert reset - time.time() <= report.trouble.retry_after <= reset - began + 60
    assert report.usage.input_tokens == INPUT_TOKENS


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_model_that_nobody_serves(cli, make_run_dir):
    closed = "http://127.0.0.1:9"
    cli.env["ANTHROPIC_BASE_URL"] = closed
    arguments = f"-c model_providers.scripted.base_url={closed}" if cli.name == "codex" else ""
    report, _ = work(cli, make_run_dir(), Say("Hello"), arguments=arguments, timeout=120)
    assert report.trouble.kind == "unreachable"


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_conversation_that_the_model_refuses_midway_is_judged(cli, make_run_dir):
    report, _ = work(cli, make_run_dir(), Shell("true"), Fail(400))
    assert (report.exit_code, report.trouble) == (1, None)


@pytest.mark.parametrize("name", ["claude"])
def test_a_turn_that_runs_out_of_time_still_has_a_cost(cli, make_run_dir):
    report, server = work(cli, make_run_dir(Isolation.SANDBOX), Shell("tail -f calc.py"), timeout=10)
    if not server.requests:
        pytest.skip("the machine is too busy: the time was up before the CLI had started")
    assert (report.timed_out, report.trouble) == (True, None)
    assert report.usage.usd > 0


@pytest.mark.parametrize("name", ["claude"])
def test_the_budget_stops_claude(cli, make_run_dir):
    report, server = work(cli, make_run_dir(), Shell("true"), usd=0.0)
    assert len(server.requests) == 1
    assert report.usage.usd > 0
    assert report.trouble is None


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_settings_that_were_moved_are_found_in_the_sandbox(cli, make_run_dir):
    moved = cli.home / "elsewhere"
    (cli.home / ".codex").rename(moved) if cli.name == "codex" else moved.mkdir()
    cli.env.update(CLAUDE_CONFIG_DIR=str(moved), CODEX_HOME=str(moved))
    report, server = work(cli, make_run_dir(Isolation.SANDBOX), Say("Hello"), arguments="--model chosen-by-the-user")
    assert report.last_words == "Hello"
    assert server.requests[-1].body["model"] == "chosen-by-the-user"
    assert not list(moved.rglob("*.jsonl")), "its session was kept"


@pytest.mark.parametrize("name", ["claude", "gemini"])
def test_its_own_sandbox_is_off_inside_ours(cli, make_run_dir):
    file = cli.home / f".{cli.name}/settings.json"
    file.parent.mkdir(exist_ok=True)
    own = {"sandbox": {"enabled": True, "failIfUnavailable": True}, "tools": {"sandbox": "docker"}}
    file.write_text(json.dumps({**(json.loads(file.read_text()) if file.exists() else {}), **own}))
    (cli.home / ".claude.json").write_text('{"mine": "kept"}')
    cli.env["CLAUDECODE"] = "1"  # As when the loop is started from a conversation.
    run_dir = make_run_dir(Isolation.SANDBOX)
    report, _ = work(cli, run_dir, Shell("touch inside"), Say("Done."))
    assert changes(run_dir) == ["?? inside"], report.transcript
    assert json.loads((cli.home / ".claude.json").read_text())["mine"] == "kept"


@pytest.mark.parametrize("name", ["codex"])
def test_codex_keeps_its_own_sandbox_where_there_is_no_other(cli, make_run_dir):
    run_dir = make_run_dir()
    work(cli, run_dir, Shell(f"touch inside {run_dir.checkout}/outside"), Say("Done."))
    assert changes(run_dir) == ["?? inside"]
    assert not (run_dir.checkout / "outside").exists()


@pytest.mark.parametrize(
    ("name", "failure", "kind"),
    [
        ("claude", Fail(529, error={"type": "overloaded_error", "message": "Overloaded"}), "overloaded"),
        ("claude", Fail(400, error={"message": "Your credit balance is too low to access the API."}), "out_of_quota"),
        ("codex", Fail(503, error={"code": "server_is_overloaded"}), "overloaded"),
        ("codex", Fail(429, error={"type": "insufficient_quota", "code": "insufficient_quota"}), "out_of_quota"),
    ],
)
def test_an_overload_is_told_from_a_quota_that_will_not_return(cli, make_run_dir, failure, kind):
    report, _ = work(cli, make_run_dir(), Shell("true"), failure)
    assert report.trouble.kind == kind, report


def ignoring_all(checkout, files):
    subprocess.run(["git", "init", "-q", checkout], check=True)
    for name, text in {".gitignore": "*", **files}.items():
        (checkout / name).parent.mkdir(exist_ok=True)
        (checkout / name).write_text(text)


MCP_SERVER = """
import json, sys
tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("ask", "drop")]
for request in map(json.loads, sys.stdin):
    about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": dict(name="s", version="1")}
    called = {"content": [{"type": "text", "text": f"{sys.argv[1]} did {request.get('params', {}).get('name')}"}]}
    result = {"initialize": about, "tools/list": {"tools": tools}, "tools/call": called}.get(request.get("method"))
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


@pytest.mark.parametrize("name", ["claude"])
def test_claude_uses_the_projects_mcp_tools_within_its_ignored_deny_rules(cli, run_dir):
    def servers(name):
        return {"mcpServers": {name: {"command": "python", "args": ["-c", MCP_SERVER, name]}}}

    rules = {"permissions": {"deny": ["Bash(touch:*)", "mcp__the_db__drop"]}}
    files = {".claude/settings.local.json": json.dumps(rules), ".mcp.json": json.dumps(servers("the.db"))}
    ignoring_all(run_dir.checkout, {**files, "CLAUDE.local.md": "Sign as Mei."})
    (cli.home / ".claude.json").write_text(json.dumps({"projects": {str(run_dir.checkout): servers("mine")}}))
    calls = [Call(f"mcp__{tool}", {}) for tool in ("the_db__ask", "the_db__drop", "mine__ask")]
    report, server = work(cli, run_dir, Shell("touch denied"), Shell("echo > allowed"), *calls, Say("Done."))
    assert changes(run_dir) == ["?? allowed"], report.transcript
    assert "the.db did ask" in report.transcript
    assert "mine did ask" in report.transcript
    assert "did drop" not in report.transcript
    assert any("Sign as Mei." in request.text for request in server.requests)


@pytest.mark.parametrize("name", ["codex"])
def test_codex_uses_the_mcp_tools_of_a_trusted_projects_ignored_settings(cli, make_run_dir):
    run_dir = make_run_dir(Isolation.SANDBOX)
    settings = f'[mcp_servers.db]\nrequired = true\ncommand = "python"\nargs = {json.dumps(["-c", MCP_SERVER, "db"])}\n'
    ignoring_all(run_dir.checkout, {".codex/config.toml": settings})
    with (cli.home / ".codex/config.toml").open("a") as config:
        config.write(f'[projects."{run_dir.checkout}"]\ntrust_level = "trusted"\n')
    _, server = work(cli, run_dir, Call("ask", {}, namespace="mcp__db"), Say("Done."))
    assert "db did ask" in server.requests[-1].text, server.requests[-1].tools
    assert changes(run_dir) == []
