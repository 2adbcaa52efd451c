"""What a server lets a proposing model reply."""

from trueloop.core.text import decode
from trueloop.improve.task import Task
from trueloop.runtime.models import schemas
from trueloop.runtime.models.schemas import Schema

_MOST_CHOICES = 200
_SENTENCE = schemas.text(400, 1)


def reply_schemas(task: Task) -> list[Schema]:
    """At first any edit. After a reply that could not be used, only one that is sure to apply within its layer."""
    any_text: Schema = {"type": "string"}
    any_edit = schemas.record(path=any_text, old=any_text, new=any_text)
    free = _reply(task, list(task.editable), schemas.list_of(any_edit, 1, 20))
    # The schema cannot tie a file to the layer that was named before it, so it offers one layer.
    layer = next((layer for layer, names in task.editable.items() if names), None)
    if not layer:
        return [free]
    sure_edits = [_sure_edit(task, name) for name in task.editable[layer][:10]]
    return [free, _reply(task, [layer], schemas.list_of({"anyOf": sure_edits}, 1, 1))]


def _reply(task: Task, layers: list[str], edits: Schema) -> Schema:
    failing = [case["id"] for case in task.cases if case["status"] != "passed"][:_MOST_CHOICES]
    proposal = schemas.record(
        pattern=_SENTENCE,
        layer=schemas.one_of(layers),
        expected=_SENTENCE,
        risk=_SENTENCE,
        validation=_SENTENCE,
        cases=schemas.list_of(schemas.one_of(failing or [""]), 0, min(len(failing), 20)),
    )
    return schemas.record(proposal=proposal, edits=edits)


def _sure_edit(task: Task, name: str) -> Schema:
    """It replaces a line that stands once in the file, or adds to the end."""
    file = task.folder / name
    text = "" if file.is_symlink() else decode(file.read_bytes())
    lines = [line for line in text.splitlines()[:_MOST_CHOICES] if line.strip() and text.count(line) == 1]
    return schemas.record(path=schemas.one_of([name]), old=schemas.one_of(["", *lines]), new=schemas.text(1_500, 1))
