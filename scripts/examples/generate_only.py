"""Lets your own function play a few tasks, and saves what it did. Score it later with `intercode test`."""

from pathlib import Path

from transformers import pipeline

from intercode_hf import generate_intercode

chat = pipeline("text-generation", model="HuggingFaceTB/SmolLM2-135M-Instruct")


def answer(prompt: str) -> str:
    reply = chat([{"role": "user", "content": prompt}], max_new_tokens=64, do_sample=False)
    return reply[0]["generated_text"][-1]["content"]


print(
    generate_intercode(answer, Path(__file__).with_name("prompt.txt"), config="sample", limit=4, model_name="smollm2")
)
