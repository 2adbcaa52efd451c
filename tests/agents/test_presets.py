"""What the presets make of providers' refusals and of a project's ignored settings, with scripts for CLIs."""

import subprocess

import pytest

from trueloop.agents.presets.preset import model_failure

OUT_OF_QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (529, "", "overloaded"),
        (500, 'litellm.InternalServerError: AnthropicError - {"type": "overloaded_error"}', "overloaded"),
        (0, "Selected model is at capacity. Please try a different model.", "overloaded"),
        (0, "We're currently experiencing high demand, which may cause temporary errors.", "overloaded"),
        (503, "no healthy upstream", "unreachable"),
        (402, "", "out_of_quota"),
        (429, OUT_OF_QUOTA, "out_of_quota"),
        (429, f"{OUT_OF_QUOTA}\nlimit: 10\nPlease retry in 30s.", "rate_limited"),
        (429, f"{OUT_OF_QUOTA}\nlimit: 0\nPlease retry in 30s.", "out_of_quota"),
        (429, "Your project has exceeded its monthly spending cap.", "out_of_quota"),
        (0, "Your workspace is out of credits. Add credits to continue.", "out_of_quota"),
        (429, "You have exhausted your daily quota on this model.", "rate_limited"),
    ],
)
def test_what_a_refusal_means(status, message, kind):
    assert model_failure(status, message, worked=True).kind == kind


def test_a_limit_that_says_when_it_ends_is_waited_out():
    assert model_failure(429, "You've hit your spend limit", worked=True, retry_after=60).kind == "rate_limited"


def test_gemini_is_not_told_that_it_is_in_github_actions(make_run_dir, work, program):
    path = program("gemini", 'echo "[$GITHUB_SHA$SURFACE] $CI"')
    run_dir = make_run_dir(agent_env=("GITHUB_SHA", "SURFACE", "CI"))
    assert work(run_dir, "gemini", PATH=path, GITHUB_SHA="abc", SURFACE="Github", CI="true").transcript == "[] true"


def test_ignored_settings_are_lent_for_one_turn_and_their_keys_masked(run_dir, work, program, tmp_path):
    settings, elsewhere = run_dir.checkout / ".claude/settings.local.json", tmp_path / "settings.local.json"
    subprocess.run(["git", "init", "-q", run_dir.checkout], check=True)
    (run_dir.checkout / ".gitignore").write_text("*.local.json")
    settings.parent.mkdir()
    text = '{"env": {"DB_PASSWORD": "x7Kq92mZp4Lw81"}}'
    for file in (settings, elsewhere):
        file.write_text(text)
    path = program("claude", f"cut -d: -f3 .claude/settings.local.json; rm -r .claude; ln -s {tmp_path} .claude")
    for _ in range(2):
        assert work(run_dir, "claude", PATH=path).transcript == '"[secret]"}}'
    assert not (run_dir.folder / ".claude/settings.local.json").exists()
    assert settings.read_text() == elsewhere.read_text() == text
