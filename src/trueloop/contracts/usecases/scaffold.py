"""`init`: a short, commented contract, and the rules for agents."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from trueloop.contracts.spec.contract import Contract
from trueloop.contracts.usecases import sources
from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.patterns import TEST_FILES, below, matching_files
from trueloop.core.text import decode, slug, with_section
from trueloop.ecosystems.check import REPORT
from trueloop.ecosystems.commands import with_report
from trueloop.ecosystems.detection import detect
from trueloop.runtime.files import replace_file, writing
from trueloop.workcopy.work_copies import WorkCopies

DEFAULT_TASK = "Make the failing tests pass."
_COMMENTS = {
    "task": "What the agent is asked to do.",
    "criteria": "Each is proved by the tests that it names. One that names none is left to a person.",
    "root": "Paths, patterns and commands start from this folder of the repository.",
    "checks": f"All must pass. {REPORT} is where a command writes its test results.",
    "protect": "Judged as frozen, and never weakened. New files may be added.",
    "include": "Git ignores these, and the checks need them.",
    "no_touch": "Compiled into modules under `include`. To let them change, build those in `setup` instead.",
    "known_failing": "Red today, and no part of the task.",
}
_EXAMPLES = {
    "criteria": '[{text: A locked account gets 429, tests: ["*test_locked*"]}]',
    "known_failing": '["*test_legacy*"]   # red today, and no part of the task',
    "no_touch": '["migrations/**"]        # nothing here may change',
    "stop": "{rounds: 10, minutes: 120, usd: 20}",
}
_RULES = """\
## Rules for agents

trueloop decides whether work in this project is done, from the contract in `{contract}`.

- Run `{check}` before you say that you have finished, and go on until it says `done`.
- Change the product code. Do not weaken, skip or special-case tests, or change how they run or are reported.
- Do not edit the contract, a feature's status or the progress file, and do not run `trueloop freeze` or \
`trueloop waive`. Those are a person's.
- If a test contradicts the task, stop and say so.
"""


@dataclass(frozen=True)
class Written:
    file: Path
    contract: Contract
    kinds: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def init(work_copies: WorkCopies, file: Path, task: str, commands: tuple[str, ...] = ()) -> Written:
    """Write a contract around `commands`, or with none around the checks that are recognised."""
    if not commands:
        contract, detected = sources.infer(work_copies, task)
    else:
        root = str(Path.cwd().resolve().relative_to(work_copies.checkout.top))
        files = below(root, work_copies.checkout.files())
        detected = detect(Path.cwd(), files)
        checks = {f"check-{n}" if n > 1 else "tests": with_report(c, Path.cwd()) for n, c in enumerate(commands, 1)}
        protect = detected.protect or [pattern for pattern in TEST_FILES if matching_files([pattern], ".", files)]
        document = {"id": slug(task), "task": task, "root": root, "checks": checks, "protect": protect}
        document |= sources.built_files(work_copies, root, detected)
        contract = specs.validate(Contract, document, "init")
    try:
        with writing(file), file.open("x", encoding="utf-8") as stream:
            stream.write(as_yaml(contract))
    except FileExistsError:
        raise InputError(f"{file} is already there; edit it, or name another file") from None
    return Written(file, contract, detected.kinds, detected.notes)


def add_rules(file: Path, contract: Path) -> None:
    """Add the rules for agents to `file`, leaving whatever else it says."""
    named = "" if contract.name == sources.DEFAULT_FILE else f" {contract}"
    rules = _RULES.format(contract=contract, check=f"trueloop check{named}")
    replace_file(file, with_section(decode(file.read_bytes()) if file.exists() else "", rules).encode())


def as_yaml(contract: Contract) -> str:
    """The contract as a person would want to edit it: with comments, and without defaults."""
    fields = contract.model_dump(mode="json", exclude_defaults=True)
    fields["checks"] = {name: check if len(check) > 1 else check["run"] for name, check in fields["checks"].items()}
    if "\n" in contract.task:
        fields["task"] = LiteralScalarString(contract.task)
    parts = [(f"\n# {_COMMENTS[key]}\n" if key in _COMMENTS else "") + _dumped({key: v}) for key, v in fields.items()]
    examples = "".join(f"# {key}: {example}\n" for key, example in _EXAMPLES.items() if key not in fields)
    return f"{''.join(parts).lstrip()}\n# Optional; `trueloop schema contract` has every key.\n{examples}"


def _dumped(value: Any) -> str:
    yaml, stream = YAML(), io.StringIO()
    yaml.width = 1_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(value, stream)
    return stream.getvalue()
