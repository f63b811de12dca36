"""Prompt files: ours in `prompts/`, and the user's for the opening message."""

import re
from functools import cache
from pathlib import Path

from intercode_hf.errors import InputError
from intercode_hf.files import read_text
from intercode_hf.models.base import Message
from intercode_hf.tasks import TaskView

PROMPTS = Path(__file__).parent / "prompts"


def read_prompt_file(path: Path) -> str:
    template = read_text(path, max_mb=1)
    if "{query}" not in template:
        raise InputError(f"The prompt file {path} has no {{query}}, so the model would never see the task.")
    return template.strip()


def fill(template: str, **values: object) -> str:
    """Only the names given are filled in, so `${HOME}` and `awk '{print}'` stay as typed."""
    return re.sub(r"\{(\w+)\}", lambda match: str(values.get(match[1], match[0])), template)


def prompt(name: str, **values: object) -> str:
    return fill(_read(name), **values)


def opening_message(template: str | None, task: TaskView, briefing: str) -> str:
    """A schema or signature that the template has no place for is added after it."""
    template = template or fill(_read("opening"), briefing=briefing)
    for name in ("schema", "signature"):
        if getattr(task, name) and f"{{{name}}}" not in template:
            template += "\n\n" + _read(name)
    return fill(template, query=task.query, language=task.language, schema=task.schema, signature=task.signature)


def system(content: str) -> Message:
    return Message(role="system", content=content)


def user(content: str) -> Message:
    return Message(role="user", content=content)


def assistant(content: str) -> Message:
    return Message(role="assistant", content=content)


@cache
def _read(name: str) -> str:
    return (PROMPTS / f"{name}.txt").read_text(encoding="utf-8").strip("\n")
