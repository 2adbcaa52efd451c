"""Runs the providers, prompts, transforms and assertions of a promptfoo config for the suite beside this file.

`trueloop import` wrote it. It needs only Python's own library, and Node for what is JavaScript.
"""

from __future__ import annotations

import asyncio
import functools
import importlib.util
import inspect
import json
import math
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

Options = dict[str, Any]
_IN_NODE = Path(__file__).with_suffix(".cjs")
_CODE_FILE = re.compile(r"file://(.+?\.(py|[cm]?[jt]s))(?::([\w.]+))?")


def provider(prompt: Any, trial: Any, options: Options) -> Any:
    """`options` has the provider's `id`, which is echo, exec:COMMAND or file://PATH, and its `config`."""
    name, text = options["id"], _prompt_text(prompt)
    given = {"id": name, "config": options.get("config", {})}
    context = {"vars": trial.vars, "prompt": {"raw": text, "label": text}, "test": {"vars": trial.vars}}
    if name == "echo":
        return text
    if name.startswith("exec:"):
        arguments = [text, json.dumps(given), json.dumps(context)]
        return _run([*shlex.split(name[5:]), *arguments], options.get("folder")).strip()
    if _is_python(name):
        answer = _call_python(name, "call_api", text, given, context)
    else:
        answer = _call_node("provider", name, text, given, context)
    if not isinstance(answer, dict) or answer.get("error") or "output" not in answer:
        raise RuntimeError(answer.get("error") or "no output" if isinstance(answer, dict) else f"it gave {answer!r}")
    used = answer.get("tokenUsage") or {}
    trial.usage(input_tokens=used.get("prompt", 0), output_tokens=used.get("completion", 0), usd=answer.get("cost"))
    return answer["output"]


def prompt(variables: Options, options: Options) -> Any:
    """`options` has the `id` of a prompt that is code, and the `provider` that it is made for."""
    name, context = options["id"], {"vars": variables, "provider": options.get("provider", {}), "config": {}}
    if name.endswith(".py"):
        return _run([sys.executable, name.removeprefix("file://"), json.dumps(context)]).removesuffix("\n")
    made = _call_python(name, "", context) if _is_python(name) else _call_node("call", name, context)
    if isinstance(made, dict) and made.get("config"):
        raise RuntimeError("a prompt's function cannot set the model's settings here; move them to the target")
    return made["prompt"] if isinstance(made, dict) and "prompt" in made else made


def transform(output: Any, trial: Any, input: Any, options: list[Options]) -> Any:
    """Each of `options` is a step: some `code`, the `response` code of an HTTP provider, or a way to `read` JSON."""
    context = {"vars": trial.vars, "prompt": {"raw": _prompt_text(input), "label": _prompt_text(input)}}
    for step in options:
        if "read" in step:
            output = _READINGS[step["read"]](output)
        elif "response" in step:
            answer = _call_node("response", step["response"], _json_or(output, None), _text(output), {})
            output = answer["output"] if isinstance(answer, dict) and "output" in answer else answer
        elif _is_python(step["code"]):
            output = _call_python(step["code"], "get_transform", output, context)
        else:
            output = _call_node("transform", step["code"], output, context)
        if output is None:
            raise RuntimeError("the transform gave nothing")
    return output


def check(output: Any, input: Any, case: Options, options: Options) -> Options:
    """`options` is the assertion. It scores 1 or 0, unless it is `graded`, as under a test's threshold."""
    kind = options["type"].removeprefix("not-")
    context = {"prompt": _prompt_text(input), "vars": case["vars"], "test": {"vars": case["vars"]}}
    context |= {"config": options.get("config", {}), "providerResponse": {"output": output}}
    if kind in ("python", "javascript"):
        try:
            answer = _call_assertion(kind, options["value"], output, context)
        except (AssertionError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
            return {"score": 0, "reason": f"the assertion raised {type(error).__name__}: {error}"}
    else:
        answer = _BUILT_IN[kind](_text(output), options.get("value"), options.get("threshold"))
    passed, score, reason = _verdict(
        answer, options.get("threshold") if kind in ("python", "javascript") else None, kind
    )
    if kind != options["type"]:
        passed, score = not passed, float(not passed)
    own = {} if score == passed else {f"{options.get('metric') or kind} score": score}
    return {"score": min(max(score, 0), 1) if options.get("graded") else int(passed), "reason": reason, "metrics": own}


def _call_assertion(kind: str, code: str, output: Any, context: Options) -> Any:
    if kind == "javascript":
        return _call_node("assertion", code, output, context)
    if _is_python(code):
        return _call_python(code, "get_assert", output, context)
    names: Options = {"json": json, "math": math}
    exec("def main(output, context):\n" + textwrap.indent(code if "\n" in code else f"return {code}", "    "), names)
    return names["main"](output, context)


def _verdict(answer: Any, threshold: float | None, kind: str) -> tuple[bool, float, str]:
    if isinstance(answer, str) and kind == "python":
        answer = json.loads(answer if answer.startswith("{") else answer.lower())
    if isinstance(answer, bool):
        return answer, float(answer), f"it gave {str(answer).lower()}"
    if type(answer) in (int, float):
        return answer > 0 if threshold is None else answer >= threshold, answer, f"it gave {answer:g}"
    passed = answer.get("pass", answer.get("pass_")) if isinstance(answer, dict) else None
    if not isinstance(passed, bool):
        raise RuntimeError(f"it gave {answer!r}, not true, false, a number or {{pass, score, reason}}")
    score = answer.get("score", float(passed))
    is_short = kind == "python" and threshold is not None and score < threshold
    return passed and not is_short, score, str(answer.get("reason", ""))


def _distance(one: str, other: str) -> int:
    row = list(range(len(other) + 1))
    for line, letter in enumerate(one, 1):
        above, row = row, [line]
        for place, compared in enumerate(other):
            row.append(min(above[place] + (letter != compared), above[place + 1] + 1, row[-1] + 1))
    return row[-1]


def _has_word_count(text: str, wanted: Any, threshold: None) -> bool:
    bounds = wanted if isinstance(wanted, dict) else {"min": int(wanted), "max": int(wanted)}
    return bool(bounds.get("min", 0) <= len(text.split()) <= bounds.get("max", math.inf))


def _is_xml(text: str, wanted: None, threshold: None) -> bool:
    try:
        ElementTree.fromstring(text.strip())
    except ElementTree.ParseError:
        return False
    return True


_BUILT_IN: Options = {
    "levenshtein": lambda text, wanted, most: _distance(text, wanted) <= (5 if most is None else most),
    "word-count": _has_word_count,
    "is-xml": _is_xml,
    "contains-all": lambda text, wanted, _: all(each in text for each in wanted),
    "icontains-all": lambda text, wanted, _: all(each.lower() in text.lower() for each in wanted),
}


def _objects_in(output: Any) -> list[Any]:
    text, found, decoder = _text(output), [], json.JSONDecoder()
    start = text.find("{")
    while start >= 0:
        try:
            value, end = decoder.raw_decode(text, start)
            found.append(value)
        except ValueError:
            end = start + 1
        start = text.find("{", end)
    return found


def _calls_in(output: Any) -> list[Any]:
    calls = output.get("tool_calls", [{"function": output}]) if isinstance(output, dict) else output
    functions = [call["function"] for call in calls] if isinstance(calls, list) else []
    return [{"name": each.get("name"), "arguments": _json_or(each.get("arguments"), None)} for each in functions]


def _as_function_call(output: Any) -> Any:
    """OpenAI's older form, which has one call."""
    return output[0]["function"] if isinstance(output, list) else output


_READINGS: Options = {
    "json": lambda output: _json_or(output, output),
    "objects": _objects_in,
    "calls": _calls_in,
    "function_call": _as_function_call,
}


def _json_or(value: Any, otherwise: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return otherwise


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _prompt_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _is_python(code: str) -> bool:
    named = _CODE_FILE.fullmatch(code)
    return bool(named and named[2] == "py")


def _call_python(reference: str, default: str, *arguments: Any) -> Any:
    named = _CODE_FILE.fullmatch(reference)
    assert named
    answer = functools.reduce(getattr, (named[3] or default).split("."), _module(named[1]))(*arguments)
    return asyncio.run(answer) if inspect.iscoroutine(answer) else answer


@functools.cache
def _module(name: str) -> Any:
    file = Path(name).resolve()
    spec = importlib.util.spec_from_file_location(file.stem, file)
    if not (spec and spec.loader):
        raise ImportError(f"{name} cannot be imported")
    sys.path.insert(0, str(file.parent))
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(file.stem, module)
    spec.loader.exec_module(module)
    return module


def _call_node(role: str, code: str, *arguments: Any) -> Any:
    """The answer comes in a file, since the user's code may print."""
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as reply:
        request = json.dumps({"role": role, "code": code, "arguments": arguments})
        done = subprocess.run(["node", str(_IN_NODE), reply.name], input=request.encode(), check=False)
        answer = json.loads(reply.read() or "{}")
    if "thrown" in answer:
        raise RuntimeError(answer["thrown"])
    if done.returncode or not answer:
        raise OSError(f"node could not load it, and exited with {done.returncode}")
    return answer["value"]


def _run(command: list[str], folder: str | None = None) -> str:
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    printed, complaint = (each.decode(errors="replace") for each in (done.stdout, done.stderr))
    if done.returncode or (complaint.strip() and not printed.strip()):
        raise RuntimeError(f"exit code {done.returncode}: {complaint.strip()[-500:]}")
    return printed
