"""From a conversation to a local model's tokens, and from its tokens to a reply."""

import json
from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError
from transformers.cli.serving.utils import get_response_template

from intercode_hf.errors import InputError, ModelError
from intercode_hf.models.base import Message, Reply, Request
from intercode_hf.models.chat_api import chat_message, read_tool_calls
from intercode_hf.models.text import before_stop, transcript

_PROBE = "intercode_probe"
_PROBE_TOOL = {
    "type": "function",
    "function": {"name": _PROBE, "description": "", "parameters": {"type": "object", "properties": {}}},
}


class ChatFormat:
    def __init__(self, tokenizer: Any, config: Any, end_tokens: set[int]) -> None:
        self._tokenizer = tokenizer
        self._end_tokens = end_tokens
        self._response_template = get_response_template(tokenizer, config)
        question = Message(role="user", content="Hello")
        self._takes_system = self._shows_probe([Message(role="system", content=_PROBE), question])
        self._takes_tools = self._shows_probe([question], [_PROBE_TOOL])
        tokenizer.encode("")  # the first call reconfigures the tokenizer, which is not safe among threads

    def encode(self, request: Request, budget: int) -> tuple[list[int], bool]:
        """At most `budget` tokens, and whether the conversation was trimmed to fit.

        The oldest exchanges go first, sparing the opening and the latest; then the middle of what is left.
        """
        if request.tools and not (self._takes_tools and self._response_template):
            lacks = "a response template to read its calls by" if self._takes_tools else "tools in its template"
            raise InputError(
                f"{self._tokenizer.name_or_path} cannot call tools: it lacks {lacks}. "
                "Use a text strategy such as `react`, or another model."
            )
        messages = list(request.messages)
        while len(tokens := self._tokens(messages, request.tools)) > budget:
            replies = [index for index, message in enumerate(messages) if message.role == "assistant"]
            if len(replies) < 2:
                return tokens[: budget // 2] + tokens[budget // 2 - budget :], True
            del messages[replies[0] : replies[1]]
        return tokens, len(messages) < len(request.messages)

    def is_complete(self, request: Request, written: list[int]) -> bool:
        stops = self._stops(request)
        longest = max((len(stop.encode()) for stop in stops), default=0)
        tail = self._text(written[-longest - 1 :])
        return written[-1] in self._end_tokens or before_stop(tail, stops) != tail

    def decode(self, request: Request, prompt: list[int], written: list[int]) -> Reply:
        if self._response_template:
            try:
                message = self._tokenizer.parse_response(
                    written, self._response_template, prefix=prompt, tools=list(request.tools) or None
                )
                if request.tools or not message.get("tool_calls"):
                    return Reply(
                        text=before_stop(message.get("content") or "", request.stop),
                        tool_calls=read_tool_calls(message.get("tool_calls") or []),
                        reasoning=message.get("reasoning_content") or message.get("thinking") or None,
                    )
            except (ValueError, KeyError, TypeError, AttributeError):
                pass  # a malformed call is the model's mistake, so the strategy gets it as text
        return Reply(text=before_stop(self._text(written), self._stops(request)))

    def _text(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def _stops(self, request: Request) -> tuple[str, ...]:
        # Without a template, nothing else keeps the model from writing the user's next turn.
        return request.stop if self._tokenizer.chat_template else (*request.stop, "\nUser:")

    def _tokens(self, messages: list[Message], tools: Sequence[dict[str, Any]]) -> list[int]:
        templated = bool(self._tokenizer.chat_template)
        if templated and not self._takes_system:
            messages = _without_system_role(messages)
        try:
            text = self._render(messages, tools) if templated else transcript(messages)
        except TemplateError as error:
            raise ModelError(f"The model's chat template refused the conversation: {error}") from error
        tokens: list[int] = self._tokenizer.encode(text, add_special_tokens=not templated, verbose=False)
        newline: list[int] = self._tokenizer.encode("\n", add_special_tokens=False)[-1:]
        return newline * (2 - len(tokens)) + tokens  # decoding resumes from a token that follows another

    def _render(self, messages: list[Message], tools: Sequence[dict[str, Any]]) -> str:
        conversation = [chat_message(message, _arguments) for message in messages]
        options = {"tools": list(tools) or None, "add_generation_prompt": True, "tokenize": False}
        return str(self._tokenizer.apply_chat_template(conversation, **options))

    def _shows_probe(self, messages: list[Message], tools: Sequence[dict[str, Any]] = ()) -> bool:
        """Templates either refuse what they do not support or drop it silently."""
        try:
            return bool(self._tokenizer.chat_template) and _PROBE in self._render(messages, tools)
        except (TemplateError, TypeError):
            return False


def _without_system_role(messages: list[Message]) -> list[Message]:
    match messages:
        case [Message(role="system") as system, Message(role="user") as user, *rest]:
            return [Message(role="user", content=f"{system.content}\n\n{user.content}"), *rest]
    return messages


def _arguments(text: str) -> dict[str, Any]:
    """Templates take a call's arguments as a mapping."""
    try:
        arguments = json.loads(text)
    except ValueError:
        return {}
    return arguments if isinstance(arguments, dict) else {}
