"""The only door to language models.

answer = await ask("anthropic:claude-sonnet-4-5", "Why is the sky blue?")
async with connect(Model(name="qwen3", url="http://127.0.0.1:11434/v1")) as client:  # for many calls
    answer = await ask_json(client, f"Judge this.\\n{fenced('page', page)}", Verdict)
"""

from trueloop.runtime.models.answers import Answer, Client, Image, Message, ModelError, ReplyForm, Tool, ToolCall
from trueloop.runtime.models.asking import ask, ask_json, connect, explain, json_instruction
from trueloop.runtime.models.prompts import DATA_RULE, fenced
from trueloop.runtime.models.spec import Model

__all__ = [
    "DATA_RULE",
    "Answer",
    "Client",
    "Image",
    "Message",
    "Model",
    "ModelError",
    "ReplyForm",
    "Tool",
    "ToolCall",
    "ask",
    "ask_json",
    "connect",
    "explain",
    "fenced",
    "json_instruction",
]
