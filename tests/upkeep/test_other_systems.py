"""What a person is told on a system where something cannot work."""

import platform

import pytest

from trueloop.cli import main
from trueloop.upkeep import doctor


def test_on_windows_the_command_points_to_wsl(monkeypatch, capsys):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    with pytest.raises(SystemExit) as ended:
        main()
    assert ended.value.code == 4
    assert "wsl --install" in capsys.readouterr().err


@pytest.mark.parametrize("restricted", [True, False])
def test_doctor_names_the_apparmor_profile_where_user_namespaces_are_restricted(project, monkeypatch, restricted):
    program, switch = project.top / "bwrap", project.top / "switch"
    program.touch(0o755)
    switch.write_text(f"{restricted:d}\n")
    monkeypatch.chdir(project.dir)
    monkeypatch.setenv("TRUELOOP_HOME", str(project.state))
    monkeypatch.setenv("PATH", f"{project.top}:{project.env['PATH']}")
    monkeypatch.setattr(doctor, "_APPARMOR_SWITCH", switch)
    monkeypatch.setattr(doctor, "why_no_sandbox", lambda: "bubblewrap does not start: Permission denied")
    (sandbox,) = (probe for probe in doctor.examine().checks if probe.name == "sandbox")
    assert (f"profile bwrap {program.resolve()} flags=(unconfined) {{ userns, }}" in sandbox.detail) == restricted
