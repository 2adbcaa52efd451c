"""The reference pages that are made from the code. `REWRITE_DOCS=1` writes them anew."""

# ruff: noqa: E501 (a row of a Markdown table is one line)

import inspect
import json
import os
from pathlib import Path

import click
import jsonschema
import pytest

from trueloop.cli.group import trueloop
from trueloop.cli.schema import printed_records
from trueloop.runtime.render.json_schema import schemas_of
from trueloop.team.api.operations import OPERATIONS
from trueloop.team.usecases.caller import role_for

from support.project import CONTRACT

REFERENCE = Path(__file__).parents[2] / "docs/reference"

OUTPUT = """\
# Output

## The rules

The answer goes to stdout, and progress and warnings go to stderr.

| If | Then |
|---|---|
| the reader leaves, as in `trueloop loop ... \\| head` | the work goes on, and the exit code is what it would have been |
| stdout cannot be written, as on a full disk | the work goes on; at the end stderr names the cause, and the exit code is 4 |
| a report cannot be written | the message names its file; the exit code is 2 for a path that you may not write, and 4 for a full disk |
| a command with `--json` fails | it prints `{"error": MESSAGE, "exit": CODE}` |

With `--json`, a command prints one object. `schema`, `mcp` and `hook stop` speak JSON in any case, so the flag changes
nothing for them.

`trueloop schema output COMMAND` prints the JSON Schema of a command's object, `trueloop schema error` that of a failure,
and `trueloop schema ledger` those of the stored records. The rest of this page is generated from the first.
"""
API = """\
# The server's API

Send a key as `Authorization: Bearer KEY`. `/openapi.json` has the schema of every request and answer. The same operations
are MCP tools at `/mcp`, over streamable HTTP, with the same header. A refusal is a 4xx with `{"error": MESSAGE}`, and
changes nothing.

Three routes carry files, and are not in the table. `POST /api/attachments` stores its body and gives a digest,
`GET /api/attachments/{digest}` gives the file back, and `GET /api/content/labels` gives the labels for `content tune`.

The table is generated from the code.

| Route | MCP tool | Least role | What it does |
|---|---|---|---|
"""


def one_line(text):
    return " ".join(text.split()).replace("|", "\\|")


def type_of(schema):
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(dict.fromkeys(map(type_of, choices)))
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{value}`" for value in values)
    if "prefixItems" in schema:
        return f"({', '.join(map(type_of, schema['prefixItems']))})"
    if schema.get("type") == "array":
        return f"list of {type_of(schema.get('items', {}))}"
    if isinstance(schema.get("additionalProperties"), dict):
        return f"map of {type_of(schema['additionalProperties'])}"
    return schema.get("type", "any")


def output_page():
    schemas, definitions = schemas_of(dict(printed_records(click.Context(trueloop))))
    lines = [OUTPUT, "## Commands\n", "| Command | Prints |", "|---|---|"]
    lines += [f"| `{name}` | {type_of(schema)} |" for name, schema in schemas.items()]
    lines.append("\n## Records")
    for name, record in definitions.items():
        lines.append(f"\n### {name}")
        if "description" in record:
            lines.append(f"\n{one_line(record['description'])}")
        if "properties" not in record:
            lines.append(f"\nIts values: {type_of(record)}.")
            continue
        lines += ["\n| Field | Type | Meaning |", "|---|---|---|"]
        for key, field in record["properties"].items():
            lines.append(f"| `{key}` | {type_of(field)} | {one_line(field.get('description', ''))} |")
    return "\n".join(lines) + "\n"


def api_page():
    def row(operation):
        use_case, route = operation.use_case, f"{operation.method} {operation.path.replace(':path', '')}"
        tool = f"`{use_case.__name__}`" if operation.tool else "none"
        return f"| `{route}` | {tool} | {role_for(use_case)} | {one_line(inspect.getdoc(use_case))} |\n"

    return API + "".join(map(row, OPERATIONS))


@pytest.mark.parametrize(("name", "make"), [("output.md", output_page), ("api.md", api_page)])
def test_a_generated_page_is_current(name, make):
    if os.environ.get("REWRITE_DOCS"):
        (REFERENCE / name).write_text(make())
    assert (REFERENCE / name).read_text() == make(), "run this test with REWRITE_DOCS=1"


@pytest.mark.parametrize("kind", ["contract", "suite"])
def test_a_published_schema_is_current(project, kind):
    file, printed = REFERENCE / f"schemas/{kind}.json", project.run("schema", kind)
    if os.environ.get("REWRITE_DOCS"):
        file.write_text(printed.out)
    published = json.loads(file.read_text())
    assert printed.json == published, "run this test with REWRITE_DOCS=1"
    assert not jsonschema.Draft202012Validator(published).is_valid({"nonsense": 1})
    assert jsonschema.Draft202012Validator(published).is_valid(CONTRACT) == (kind == "contract")
