import json

import pytest

from trueloop.agents.hooks import HOOK_AGENTS, install_hook, remove_hook
from trueloop.core.errors import InputError

COMMAND = "/opt/bin/trueloop hook stop"


@pytest.fixture
def places(tmp_path):
    return {"project": tmp_path / "project"}


@pytest.fixture
def install(places):
    return lambda agent, command=COMMAND: install_hook(agent, **places, command=command, timeout_seconds=90)


@pytest.mark.parametrize(
    ("agent", "event", "timeout"), [("claude", "Stop", 90), ("codex", "Stop", 90), ("gemini", "AfterAgent", 90_000)]
)
def test_one_hook_is_added_and_all_else_kept(install, places, agent, event, timeout):
    path = install(agent).path
    theirs = {"matcher": "", "hooks": [{"type": "command", "command": "say 完成"}]}
    before = {"model": "m", "hooks": {"Other": [theirs], event: [theirs]}}
    path.write_bytes(json.dumps(before).encode("utf-8-sig"))
    path.chmod(0o600)

    install(agent, "'/my tools/python' -m trueloop hook stop old.yaml")
    install(agent)
    install(agent)
    ours = {"hooks": [{"type": "command", "command": COMMAND, "timeout": timeout}]}
    assert json.loads(path.read_bytes()) == {"model": "m", "hooks": {"Other": [theirs], event: [theirs, ours]}}
    assert path.stat().st_mode & 0o777 == 0o600

    assert remove_hook(agent, **places) == path
    assert json.loads(path.read_bytes()) == before
    assert remove_hook(agent, **places) is None
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("agent", HOOK_AGENTS)
def test_a_file_that_held_only_our_hook_goes_with_it(install, places, agent):
    assert remove_hook(agent, **places) is None
    path = install(agent).path
    remove_hook(agent, **places)
    assert not path.exists()


def test_a_hook_that_shares_our_group_stays(install, places):
    path = install("claude").path
    settings = json.loads(path.read_text())
    settings["hooks"]["Stop"][0]["hooks"].append({"type": "prompt", "prompt": "Done?"})
    path.write_text(json.dumps(settings))
    remove_hook("claude", **places)
    assert json.loads(path.read_text()) == {"hooks": {"Stop": [{"hooks": [{"type": "prompt", "prompt": "Done?"}]}]}}


def test_a_link_stays_a_link(install, tmp_path):
    path = install("codex").path
    kept = tmp_path / "dotfile.json"
    kept.write_text("")
    path.unlink()
    path.symlink_to(kept)
    install("codex")
    assert path.is_symlink()
    assert COMMAND in kept.read_text()


@pytest.mark.parametrize(
    "content",
    ['// mine\n{"a": 1}', '{"a": 1,}', "[]", '{"hooks": []}', '{"hooks": {"Stop": {}}}', '{"hooks": {"Stop": [1]}}'],
)
def test_a_file_that_is_not_understood_is_left_alone(install, places, content):
    path = install("claude").path
    path.write_text(content)
    for change in (lambda: install("claude"), lambda: remove_hook("claude", **places)):
        with pytest.raises(InputError, match=path.name):
            change()
    assert path.read_text() == content


def test_an_agent_without_hooks(install):
    with pytest.raises(InputError, match="claude, codex, gemini"):
        install("aider")
