"""Conversations and replies as plain text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from intercode_hf.models.base import Message

END_OF_THOUGHT = re.compile("</think>")
END_TOKEN = re.compile(r"<\|(?:endoftext|im_end|eot_id|end|end_of_text)\|>|<end_of_turn>|(?:</s>|<eos>)\s*\Z")


def transcript(messages: Sequence[Message]) -> str:
    """A lone user message as it is; anything longer with role labels, ending on the assistant's."""
    if [message.role for message in messages] == ["user"]:
        return messages[0].content
    turns = [f"{message.role.capitalize()}: {message.content}" for message in messages]
    return "\n\n".join([*turns, "Assistant:"])


def answer_part(reply: str | None) -> str:
    """The reply without its reasoning, and without what follows an end-of-text token."""
    text = (reply or "").replace("\r\n", "\n")
    text = text[max((token.end() for token in _tokens(END_OF_THOUGHT, text)), default=0) :]
    if text.lstrip().startswith("<think>"):  # cut off while thinking
        return ""
    return text[: next((token.start() for token in _tokens(END_TOKEN, text)), None)]


def _tokens(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Not those in a string of fenced code, as in `grep '</think>' log`."""
    fenced, position = False, 0
    for token in pattern.finditer(text):
        fenced ^= text.count("```", position, token.start()) % 2 == 1
        position = token.end()
        before = text[max(0, token.start() - 200) : token.start()].rpartition("\n")[2]
        after = text[position : position + 200].partition("\n")[0]
        if not (fenced and any(before.count(quote) % 2 and quote in after for quote in "'\"")):
            yield token


def before_stop(text: str, stops: Iterable[str]) -> str:
    return text[: min((text.find(stop) for stop in stops if stop and stop in text), default=None)]
