"""A draft in one view: what a person has to read before they freeze it."""

import shlex
from collections.abc import Mapping
from typing import Any

from rich.console import RenderableType
from rich.markdown import Markdown

from trueloop.core.text import clip, listed, plain
from trueloop.runtime.render import pages
from trueloop.runtime.render.wording import fenced, markdown_text, titled, tone

View = Mapping[str, Any]


def terminal(view: View) -> RenderableType:
    return Markdown(markdown(view), hyperlinks=False, code_theme="ansi_dark")


def html(view: View) -> str:
    return pages.page("draft.html", view=view, tone=tone)


def markdown(view: View) -> str:
    if "why" not in view:
        return f"{view['id']} is {view['state']}, and has no draft.\n"
    criteria = [
        f"- {markdown_text(c['text'])} ({markdown_text(listed(c['tests']) or 'no test')})" for c in view["criteria"]
    ]
    failing = [f"- {markdown_text(t['id'])}: {markdown_text(clip(t['message'], 200))}" for t in view["failing"]]
    named = "" if view["subject"] == "trueloop.yaml" else f" {shlex.quote(view['subject'])}"
    step = f"Read and edit {markdown_text(listed(view['files'], 10))}. Then run `trueloop freeze{named}`."
    lines = [
        *titled("Task", [fenced(view["task"], "text")]),
        *titled("Analysis", [f"> {line}" for line in plain(view["analysis"]).splitlines()]),
        *titled("Tests", [fenced(view["diff"], "diff")] if view["diff"] else []),
        *titled("Failing today", failing),
        *titled("Criteria", criteria),
        *titled("Left out, as product code", [f"- {markdown_text(path)}" for path in view["dropped"]]),
        *titled("Problems", [f"- {markdown_text(problem)}" for problem in view["problems"]]),
        *titled(
            "Next", [f"{markdown_text(view['why'][:1].upper() + view['why'][1:])}.", step if view["files"] else ""]
        ),
    ]
    return "\n".join(lines).strip() + "\n"
