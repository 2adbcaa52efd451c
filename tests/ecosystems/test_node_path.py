"""A command that was lifted out of a package.json script still finds the programs that the script would."""

import pytest

from support.runners import Sample


@pytest.mark.parametrize("command", ["node_modules/.bin/runner", "cd 'a b' && ../node_modules/.bin/runner"])
def test_a_program_in_node_modules_can_start_another(tmp_path, command):
    programs = {
        "node_modules/.bin/runner": "#!/bin/sh\ncompiler",
        "node_modules/.bin/compiler": "#!/bin/sh\necho found",
    }
    sample = Sample(tmp_path, {**programs, "a b/c": ""})
    for name in programs:
        (sample.folder / name).chmod(0o755)
    sample.run(command)
    assert (sample.code, sample.output.strip()) == (0, "found")
