"""The edits of existing tests, in a terminal and in Markdown. Those that need a person come first, and in full."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from trueloop.contracts.edits import EditedTest, Effect
from trueloop.core.text import plain
from trueloop.runtime.render.wording import fenced, markdown_text

_SHOWN = 40


def terminal(tests: Sequence[EditedTest]) -> Iterator[RenderableType]:
    shown, more = _shown(tests)
    for test in shown:
        is_kept = test.effect is Effect.KEPT
        yield Text.assemble((_label(test), "green" if is_kept else "yellow"), "  ", test.test, (_how(test), "dim"))
        if not is_kept:
            lines = [Text(test.why, "dim")]
            lines += [Text(f"- {plain(line)}", "red") for line in test.before]
            lines += [Text(f"+ {plain(line)}", "green") for line in test.after]
            yield from (Padding(line, (0, 0, 0, 2), expand=False) for line in lines)
    yield from (Text(line, "dim") for line in (*_grounds(tests), *more))


def markdown(tests: Sequence[EditedTest]) -> Iterator[str]:
    shown, more = _shown(tests)
    for test in shown:
        heading = f"**{_label(test)}** {markdown_text(test.test + _how(test))}"
        if test.effect is Effect.KEPT:
            yield f"- {heading}"
            continue
        lines = [*(f"- {line}" for line in test.before), *(f"+ {line}" for line in test.after)]
        yield from (f"{heading}: {markdown_text(test.why)}", "")
        yield from (fenced("\n".join(lines), "diff"), "") if lines else ()
    for line in (*_grounds(tests), *more):
        yield from ("", markdown_text(line))


def _shown(tests: Sequence[EditedTest]) -> tuple[list[EditedTest], list[str]]:
    in_order = sorted(tests, key=lambda test: test.effect is Effect.KEPT)
    return in_order[:_SHOWN], [f"--json and --html list {len(tests) - _SHOWN} more"] if len(tests) > _SHOWN else []


def _grounds(tests: Sequence[EditedTest]) -> list[str]:
    """The harmless edits share a few reasons, each said once."""
    return list(dict.fromkeys(f"kept: {test.why}" for test in tests if test.effect is Effect.KEPT))


def _label(test: EditedTest) -> str:
    return test.effect.replace("_", " ")


def _how(test: EditedTest) -> str:
    if test.was:
        return f"  (was {test.was})"
    return "" if test.edit == "changed" else f"  ({test.edit})"
