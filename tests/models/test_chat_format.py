import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stand_ins.serve import SMALL_MODEL
from transformers import AutoTokenizer, LlamaConfig, Qwen2Config

from intercode_hf.errors import InputError
from intercode_hf.models.base import Message, Request, Sampling, ToolCall
from intercode_hf.models.chat_format import ChatFormat

TURNS = """{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content }}{% for call in m.tool_calls %}{{ call.function.arguments.code }}{% endfor %}<|im_end|>
{% endfor %}<|im_start|>assistant
{{ '' }}"""
WITH_TOOLS = "{{ tools | tojson }}" + TURNS
REFUSES_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + TURNS
DROPS_SYSTEM = TURNS.replace("in messages", "in messages if m.role != 'system'")
TOOLS = ({"type": "function", "function": {"name": "execute", "parameters": {"properties": {}}}},)


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(SMALL_MODEL)


def chat_format(tokenizer, template, config=Qwen2Config):
    tokenizer.chat_template = template
    return ChatFormat(tokenizer, config(), {tokenizer.eos_token_id})


def conversation(*texts, tools=()):
    roles = ["system", *["user", "assistant"] * len(texts)]
    messages = (Message(role=role, content=text) for role, text in zip(roles, texts, strict=False))
    return Request(tuple(messages), Sampling(), tools=tools)


def read(tokenizer, text):
    chat, request = chat_format(tokenizer, WITH_TOOLS), conversation("Rules", "Task", tools=TOOLS)
    return chat.decode(request, chat.encode(request, 999)[0], tokenizer.encode(text + "<|im_end|>"))


@pytest.mark.parametrize("template", [REFUSES_SYSTEM, DROPS_SYSTEM])
def test_the_system_message_joins_the_first_user_message(tokenizer, template):
    tokens, _ = chat_format(tokenizer, template).encode(conversation("Rules", "Task"), 99)
    assert tokenizer.decode(tokens).startswith("<|im_start|>user\nRules\n\nTask<|im_end|>")


def test_the_oldest_exchanges_are_dropped_first(tokenizer):
    chat = chat_format(tokenizer, TURNS)
    kept, trimmed = chat.encode(conversation("Rules", "Task", "b", "B", "c", "C"), 999)
    assert not trimmed
    longer = conversation("Rules", "Task", "a", "A", "b", "B", "c", "C")
    assert chat.encode(longer, len(kept)) == (kept, True)


def test_then_the_middle_is_cut(tokenizer):
    tokens, trimmed = chat_format(tokenizer, None).encode(conversation("Start", "x " * 99, "a", "End"), 31)
    assert (len(tokens), trimmed) == (31, True)
    assert tokenizer.decode(tokens).startswith("System: Start")
    assert tokenizer.decode(tokens).endswith("User: End\n\nAssistant:")


def test_without_a_template_a_reply_ends_at_the_next_turn(tokenizer):
    chat, request = chat_format(tokenizer, None, LlamaConfig), conversation("Rules", "Task")
    written = tokenizer.encode("ls\nUser:")
    assert chat.is_complete(request, written)
    assert chat.decode(request, [], written).text == "ls"


def test_tool_calls_and_reasoning_are_parsed(tokenizer):
    call = '<tool_call>{"name": "execute", "arguments": {"code": "ls"}}</tool_call>'
    reply = read(tokenizer, f"<think>Hmm</think>Looking.{call}{call}")
    assert (reply.reasoning, reply.text) == ("Hmm", "Looking.")
    assert [(call.name, json.loads(call.arguments)) for call in reply.tool_calls] == [("execute", {"code": "ls"})] * 2
    assert reply.tool_calls[0].id != reply.tool_calls[1].id


def test_earlier_calls_reach_the_template_as_mappings(tokenizer):
    calls = [ToolCall(id="1", name="execute", arguments=text) for text in ('{"code": "pwd"}', "{oops")]
    request = Request((Message(role="assistant", content="", tool_calls=calls),), Sampling(), tools=TOOLS)
    assert "pwd" in tokenizer.decode(chat_format(tokenizer, WITH_TOOLS).encode(request, 999)[0])


def test_calls_that_cannot_be_read_are_refused_up_front(tokenizer):
    with pytest.raises(InputError, match="response template"):
        chat_format(tokenizer, WITH_TOOLS, LlamaConfig).encode(conversation("a", "b", tools=TOOLS), 999)


def test_a_malformed_call_comes_back_as_text(tokenizer):
    reply = read(tokenizer, "<tool_call>{oops</tool_call>")
    assert (reply.text, reply.tool_calls) == ("<tool_call>{oops</tool_call>", [])


PIECES = [
    "<tool_call>",
    "</tool_call>",
    "<think>",
    "</think>",
    "[1]",
    "7",
    "{",
    '{"name": 1}',
    '{"name": "a"}',
]


@settings(derandomize=True, deadline=None, database=None)
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=6))
def test_any_output_is_a_reply_that_invents_no_call(tokenizer, pieces):
    assert len(read(tokenizer, "".join(pieces)).tool_calls) <= pieces.count("<tool_call>")
