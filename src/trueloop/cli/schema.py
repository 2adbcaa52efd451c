"""`schema`: the JSON Schema of spec files, of what commands print, and of what the ledger stores."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from trueloop.cli import output
from trueloop.core.errors import InputError
from trueloop.ledger.kinds import EntryKind, EventKind, Kind, VersionKind
from trueloop.runtime.render.json_schema import DIALECT, schema_of, schemas_of

_FAMILIES = {EntryKind: "entry", EventKind: "event", VersionKind: "version"}


@click.command()
@click.argument("kind", type=click.Choice(["contract", "suite", "output", "error", "ledger"]), default="contract")
@click.argument("words", metavar="[NAME]...", nargs=-1)
@output.always_json
@click.pass_context
def schema(context: click.Context, kind: str, words: tuple[str, ...]) -> None:
    """Print a JSON Schema.

    \b
    contract, suite           a spec file, for an editor to complete and check it
    output [COMMAND]          what a command prints with --json, as in `output content check`
    error                     what any command prints with --json when it fails
    ledger [FAMILY NAME]      a stored record, as in `ledger event round`

    With no name, `output` and `ledger` give all of theirs, by name, under "schemas".
    """
    name = " ".join(words)
    if kind == "output":
        output.print_json(_one_or_all(dict(printed_records(context.find_root())), name, kind))
    elif kind == "ledger":
        output.print_json(_one_or_all(stored_records(), name, kind))
    elif name:
        raise InputError(f"`trueloop schema {kind}` takes no name")
    elif kind == "error":
        output.print_json(schema_of([output.CommandError]))
    else:
        output.print_json(_spec_schema(kind))


def _spec_schema(kind: str) -> dict[str, Any]:
    from trueloop.contracts.spec.contract import Contract
    from trueloop.evals.spec.suite import Suite

    return {"$schema": DIALECT, **(Contract if kind == "contract" else Suite).model_json_schema()}


def _one_or_all(records: Mapping[str, Sequence[type]], name: str, kind: str) -> dict[str, Any]:
    if not name:
        schemas, definitions = schemas_of(records)
        return {"$schema": DIALECT, "schemas": schemas, "$defs": definitions}
    if name not in records:
        raise InputError(f"there is no schema `{kind} {name}`; the names are: {', '.join(records)}")
    return schema_of(records[name])


def printed_records(context: click.Context, words: tuple[str, ...] = ()) -> Iterator[tuple[str, Sequence[type]]]:
    """Each command under the context's that has `--json`, with the records that it may print."""
    command = context.command
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if inner := command.get_command(context, name):
                yield from printed_records(click.Context(inner, context, name), (*words, name))
    for parameter in command.params:
        if isinstance(parameter, output.JsonOption):
            yield " ".join(words), parameter.records()


def stored_records() -> dict[str, list[type]]:
    """The types by family and name, as in "event round". A name that several jobs use has the type of each."""
    types: defaultdict[str, list[type]] = defaultdict(list)
    for kind in stored_kinds():
        types[f"{_FAMILIES[type(kind)]} {kind.name}"].append(kind.type)
    return dict(sorted(types.items()))


def stored_kinds() -> list[Kind[Any]]:
    """Every kind of record that any job stores. A new job adds its `STORED` here."""
    from trueloop.agents import records as agents
    from trueloop.content import records as content
    from trueloop.contracts import records as contracts
    from trueloop.contracts.gate import records as gate
    from trueloop.evals import records as evals
    from trueloop.improve import records as improve
    from trueloop.team import records as team

    return [
        *agents.STORED,
        *gate.STORED,
        *contracts.STORED,
        *evals.STORED,
        *improve.STORED,
        *content.STORED,
        *team.STORED,
    ]
