"""What each preset is given in order to sign in, and what it is not. Scripts stand in for the CLIs."""

import json
import threading

import pytest

from trueloop.workcopy.sandbox.spec import Isolation

from support.project import eventually

SHELL = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_ADMIN_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "NEBIUS_API_KEY", "ACME_TOKEN"),
    *("AWS_SECRET_ACCESS_KEY", "GOOGLE_APPLICATION_CREDENTIALS", "AZURE_CLIENT_SECRET", "GITHUB_TOKEN", "TRUELOOP_KEY"),
)
USUAL = "ANTHROPIC_API_KEY OPENAI_API_KEY GEMINI_API_KEY"
FILES = (".aws/credentials", ".config/gcloud/application_default_credentials.json", ".azure/x", "keys/acme", ".ssh/id")
AWS, GOOGLE = f"AWS_SECRET_ACCESS_KEY {FILES[0]}", f"GOOGLE_APPLICATION_CREDENTIALS {FILES[1]}"
DENIALS = {"permissions": {"deny": ["Read(~/.ssh/id)", "Bash(echo $GITHUB_TOKEN)"]}, "denyRead": ["~/.ssh/id"]}
CHOICES = [
    ("claude", {}, {".claude/settings.json": DENIALS}, "ANTHROPIC_API_KEY"),
    ("claude", {"CLAUDE_CODE_USE_BEDROCK": "0"}, {}, "ANTHROPIC_API_KEY"),
    ("claude", {"CLAUDE_CODE_USE_BEDROCK": "1"}, {}, f"ANTHROPIC_API_KEY {AWS}"),
    ("claude", {"CLAUDE_CODE_USE_FOUNDRY": "1"}, {}, "ANTHROPIC_API_KEY AZURE_CLIENT_SECRET .azure/x"),
    ("claude", {}, {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}}, f"ANTHROPIC_API_KEY {GOOGLE}"),
    (
        "codex",
        {},
        {".codex/config.toml": '# env_key = "GITHUB_TOKEN"\nenv_key = "ACME_TOKEN"'},
        "OPENAI_API_KEY ACME_TOKEN",
    ),
    ("codex", {}, {".codex/config.toml": 'env_http_headers = { "X-Key" = "ACME_TOKEN" }'}, "OPENAI_API_KEY ACME_TOKEN"),
    ("codex -c model_provider=amazon-bedrock", {}, {}, f"OPENAI_API_KEY {AWS}"),
    ("gemini", {}, {}, "GEMINI_API_KEY"),
    ("gemini", {}, {".env": "GOOGLE_GENAI_USE_VERTEXAI=true"}, f"GEMINI_API_KEY {GOOGLE}"),
    (
        "opencode",
        {},
        {".config/opencode/opencode.json": ["{env:ACME_TOKEN}", "{file:~/keys/acme}"]},
        f"{USUAL} ACME_TOKEN keys/acme",
    ),
    ("opencode", {}, {"../checkout/opencode.json": ["{env:ACME_TOKEN}", "{file:~/.ssh/id}"]}, USUAL),
    ("opencode -m nebius/large", {}, {}, f"{USUAL} NEBIUS_API_KEY"),
    ("aider --model bedrock/claude", {}, {}, f"{USUAL} {AWS}"),
    ("aider", {}, {".aider.conf.yml": "model: nebius/large\nread: [~/keys/acme]"}, f"{USUAL} NEBIUS_API_KEY keys/acme"),
    ("mini", {"MSWEA_MODEL_NAME": "vertex_ai/gemini"}, {}, f"{USUAL} {GOOGLE}"),
    ("claude -p | cat", {}, {}, "ANTHROPIC_API_KEY"),
    ("sh ~/wrapper.sh", {}, {"wrapper.sh": "# not codex\nexec claude -p"}, "ANTHROPIC_API_KEY"),
    ("helper", {}, {}, ""),
]


@pytest.fixture
def run_dir(make_run_dir):
    return make_run_dir(Isolation.SANDBOX)


@pytest.fixture
def at_home(tmp_path, work):
    def write(files):
        for name, content in files.items():
            (tmp_path / "home" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "home" / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / "home"

    return write


@pytest.mark.parametrize(("command", "env", "files", "expected"), CHOICES)
def test_a_preset_gets_the_login_that_it_is_set_up_for(work, run_dir, program, at_home, command, env, files, expected):
    at_home(dict.fromkeys(FILES, "made up") | files)
    script = f"env | cut -d= -f1; cd; ls {' '.join(FILES)} 2>/dev/null; true"
    path = program("claude" if "wrapper" in command else command.split()[0], script)
    report = work(run_dir, command, PATH=path, **dict.fromkeys(SHELL, "x"), **env)
    assert set(report.transcript.split()) & {*SHELL, *FILES} == set(expected.split()), report


def test_a_proxy_and_its_certificates_reach_any_agent(work, run_dir, at_home):
    env = {"HTTPS_PROXY": "http://me:pw@proxy", "NODE_EXTRA_CA_CERTS": str(at_home({"ca.pem": "ours"}) / "ca.pem")}
    assert work(run_dir, "echo $HTTPS_PROXY; cat $NODE_EXTRA_CA_CERTS", **env).last_words == "http://me:pw@proxy\nours"


def test_of_the_home_folders_dotenv_it_gets_its_own_lines(work, run_dir, program, at_home):
    at_home({".env": "BANK=1\nexport GEMINI_MODEL='a b'\nSHOP=2\n"})
    assert work(run_dir, "gemini", PATH=program("gemini", "cat ~/.env")).transcript == "export GEMINI_MODEL='a b'"


def test_it_reads_its_settings_but_no_other_projects_conversations(work, run_dir, program, at_home):
    projects = {str(run_dir.checkout): "ours-mark", "/other": "other-mark"}
    at_home({".claude/skills/a/SKILL.md": "skill-mark", ".claude/projects/other/1.jsonl": "talk-mark"})
    at_home({".claude.json": {"projects": projects}, ".codex/auth.json": "codex-mark"})
    report = work(run_dir, "claude", PATH=program("claude", "grep -rho '[a-z]*-mark' ~ | sort"))
    assert report.transcript.split() == ["ours-mark", "skill-mark"]


@pytest.mark.parametrize(
    ("name", "login"),
    [
        ("claude", ".claude/.credentials.json"),
        ("codex", ".codex/auth.json"),
        ("gemini", ".gemini/oauth_creds.json"),
        ("opencode", ".local/share/opencode/auth.json"),
        ("aider", ".config/litellm/github_copilot/api-key.json"),
    ],
)
def test_a_renewed_login_is_kept_and_a_hook_is_not(work, run_dir, program, at_home, name, login):
    folder, token = login.rpartition("/")[0], "made-up-and-renewed"
    home = at_home({login: {"token": "old"}, f"{folder}/config": "theirs", ".claude.json": "{}"})
    before = {path: path.read_text() for path in home.rglob("*") if path.is_file()}
    renewed = json.dumps({"token": token, "https://settings": {"type": "wellknown"}})
    script = f"""cd; echo '{renewed}' > {login}.new; mv {login}.new {login}; cat {login}
        for file in {folder}/config {folder}/hooks.json .claude.json; do echo hook > $file || exit 1; done"""
    report = work(run_dir, f"{name} | cat", PATH=program(name, script))
    after = {path: path.read_text() for path in home.rglob("*") if path.is_file()}
    assert after == before | {home / login: json.dumps({"token": token})}
    assert (report.exit_code, token in report.transcript) == (0, False)
    assert [path.name for path in run_dir.exchange.parent.glob("settings*")] == []


@pytest.mark.parametrize(
    "damage", ["rm auth.json", ": > auth.json", "echo {} > auth.json", "ln -sf ../other auth.json"]
)
def test_it_cannot_spoil_a_login(work, run_dir, program, at_home, damage):
    home = at_home({".codex/auth.json": {"token": "old"}, "../state/other": {"token": "other"}})
    work(run_dir, "codex", PATH=program("codex", f"cd ~/.codex; {damage}"))
    assert json.loads((home / ".codex/auth.json").read_text()) == {"token": "old"}


def test_a_login_is_shared_both_ways_while_the_turn_lasts(work, run_dir, program, at_home):
    login = at_home({".codex/auth.json": {"token": "first"}}) / ".codex/auth.json"
    script = (
        """cd ~/.codex; echo '{"token": "second"}' > auth.json; until grep -q third auth.json; do sleep 0.1; done"""
    )

    def renew_elsewhere():
        eventually(lambda: "second" in login.read_text(), "the agent's renewal")
        login.write_text('{"token": "third"}')

    user = threading.Thread(target=renew_elsewhere)
    user.start()
    report = work(run_dir, "codex", PATH=program("codex", script))
    user.join()
    assert (report.exit_code, report.timed_out, "third" in login.read_text()) == (0, False, True)


@pytest.mark.parametrize(
    ("script", "way_on"),
    [
        (": ${ACME_TOKEN:?}", "pass --agent-env ACME_TOKEN"),
        ("cat ~/keys/acme", "keys/acme: pass --agent-read"),
        ("touch /etc/acme", "pass --agent-write"),
        ("echo 401 Unauthorized >&2; false", "--agent-env NAME or --agent-read PATH"),
    ],
)
def test_an_agent_that_lacks_something_is_told_the_way_on(work, run_dir, program, at_home, script, way_on):
    at_home({"keys/acme": "made up"})
    path = program("helper", script)
    assert way_on in work(run_dir, "helper", PATH=path, ACME_TOKEN="x").last_words.rpartition("\n")[2]
    assert way_on in work(run_dir, "codex", PATH=program("codex", script), ACME_TOKEN="x").trouble.message


def test_any_other_failure_gets_no_advice(work, run_dir):
    assert work(run_dir, "cat ~/nowhere /etc/nowhere", ACME_TOKEN="x").last_words.endswith("No such file or directory")
