"""Finds the action in a model's reply."""

import re
import textwrap

from intercode_hf.models.text import answer_part

FENCE = re.compile(r"`{3,}|^[ \t]*~{3,}", re.MULTILINE)
LANGUAGE_LINE = re.compile(r"[ \t]*[\w+#.-]*[ \t]*\n")
LANGUAGE_WORD = re.compile(r"(?:bash|shell|sh|sql|mysql|sqlite|python3?)\s+(?![-<]|\S+\.(?:sh|py)\b)", re.IGNORECASE)
LABEL = re.compile(r"(?:action|answer|command|bash|sql|python) ?\d*:\s*", re.IGNORECASE)
CODE = re.compile(r"(?:def|class|import|from)\s|@|#include|(?i:select|with|show|describe)\s+(?!me\b|the\b|this\b)")
SENTENCE = re.compile(r"(?:I|[A-Z][a-z]+)[ ,'!:]")
INLINE = re.compile(r"`([^`\n]+)`")
OPENS_BLOCK = re.compile(r"(?:\b(?:do|then|in)|[|{(\\]|&&)[ \t]*\n|<<")
PROMPTS = {"$ ": ("$ ", "> "), ">>> ": (">>> ", "... ")}


def extract_action(reply: str | None) -> str | None:
    text = answer_part(reply)
    fence = FENCE.search(text)
    code = _fenced(text, fence) if fence else _unfenced(text)
    return _without_prompts(textwrap.dedent(code).strip()) or None


def _fenced(text: str, fence: re.Match[str]) -> str:
    before, after, mark = text[: fence.start()], text[fence.end() :], fence[0].strip()
    # A completion model may go on from a fence that the prompt opened.
    if CODE.match(before.lstrip()) and before.rstrip()[-1] not in ":." and not after.partition("\n")[0].strip():
        return before
    if not after.strip() or LANGUAGE_WORD.fullmatch(after + "\n"):
        return "" if before.rstrip().endswith(":") else before
    first_line = after.partition("\n")[0]
    if language := LANGUAGE_LINE.match(after):
        after = after[language.end() :]
    elif word := LANGUAGE_WORD.match(after):
        after = after[word.end() :]
    if mark in first_line:
        return after.partition(mark)[0]
    closing = re.search(rf"^[ \t]*{mark}[`~]*[ \t]*$", after, re.MULTILINE) or re.search(mark, after)
    code = after[: closing.start()] if closing else after
    # An earlier fence that ends a line of code is the real end.
    return re.split(rf"(?<=[^\s`]) ?{mark}[ \t]*$", code, maxsplit=1, flags=re.MULTILINE)[0]


def _unfenced(text: str) -> str:
    if label := LABEL.match(text.lstrip()):
        text = text.lstrip()[label.end() :]
    stripped = text.strip()
    inline = INLINE.search(stripped)
    is_prose = SENTENCE.match(stripped) and not CODE.match(stripped)
    return inline[1] if inline and (is_prose or (inline.start() == 0 and stripped.count("`") == 2)) else text


def _without_prompts(code: str) -> str:
    """`$ ls` is `ls`. In such a transcript the other lines are output, unless a command runs on into them."""
    prompts = next((prompts for first, prompts in PROMPTS.items() if code.startswith(first)), None)
    if prompts is None:
        return code
    runs_on = OPENS_BLOCK.search("".join(line for line in code.splitlines(keepends=True) if line.startswith("$ ")))
    lines = [line for line in code.split("\n") if runs_on or line.startswith(prompts)]
    return "\n".join(line[len(prompts[0]) :] if line.startswith(prompts) else line for line in lines).strip()
