"""Conversations and replies as plain text."""

from collections.abc import Iterable, Sequence

from intercode_hf.models.base import Message


def transcript(messages: Sequence[Message]) -> str:
    """A lone user message as it is; anything longer with role labels, ending on the assistant's."""
    if [message.role for message in messages] == ["user"]:
        return messages[0].content
    turns = [f"{message.role.capitalize()}: {message.content}" for message in messages]
    return "\n\n".join([*turns, "Assistant:"])


def before_stop(text: str, stops: Iterable[str]) -> str:
    return text[: min((text.find(stop) for stop in stops if stop and stop in text), default=None)]
