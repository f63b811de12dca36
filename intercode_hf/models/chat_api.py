"""Requests and replies in the shape of OpenAI's chat completions."""

import json
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

from huggingface_hub import ChatCompletionOutput

from intercode_hf.models.base import Message, Reply, Request, ToolCall
from intercode_hf.models.text import before_stop


def chat_arguments(request: Request, refused: Container[str] = ()) -> dict[str, Any]:
    """Without the arguments that this server has `refused`."""
    arguments: dict[str, Any] = {
        "messages": [chat_message(message) for message in request.messages],
        "max_tokens": request.sampling.max_new_tokens,
        "temperature": request.sampling.temperature,
        "top_p": request.sampling.top_p,
        "seed": request.sampling.seed,
        "stop": list(request.stop[:4]) or None,  # OpenAI takes four; the reply is cut at all of them
        "tools": list(request.tools) or None,
    }
    if "max_tokens" in refused:
        arguments["extra_body"] = {"max_completion_tokens": request.sampling.max_new_tokens}
    return {name: value for name, value in arguments.items() if name not in refused}


def chat_message(message: Message, read_arguments: Callable[[str], object] = str) -> dict[str, Any]:
    fields: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.tool_call_id is not None:
        fields["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        fields["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": read_arguments(call.arguments)},
            }
            for call in message.tool_calls
        ]
    return fields


def read_completion(completion: ChatCompletionOutput, stops: Iterable[str]) -> Reply:
    choice, usage = completion.choices[0], completion.usage
    if choice.finish_reason in ("error", "abort"):
        raise ValueError("The server gave up on the reply.")
    written = choice.message.content or ""
    text = before_stop(written, stops)
    return Reply(
        text=text,
        tool_calls=read_tool_calls(choice.message.tool_calls or []),
        reasoning=choice.message.get("reasoning_content") or choice.message.reasoning or None,
        prompt_tokens=usage.prompt_tokens if usage else None,
        completion_tokens=usage.completion_tokens if usage else None,
        truncated=choice.finish_reason == "length" and text == written,
    )


def read_tool_calls(calls: Iterable[Mapping[str, Any]]) -> list[ToolCall]:
    return [_tool_call(call, position) for position, call in enumerate(calls)]


def _tool_call(call: Mapping[str, Any], position: int) -> ToolCall:
    function = call.get("function") or {}
    arguments = function.get("arguments") or {}
    return ToolCall(
        id=call.get("id") or f"call{position:05}",  # Mistral's templates insist on nine characters
        name=function.get("name") or "",
        arguments=arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False),
    )
