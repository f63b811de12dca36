"""How much faster the local model answers when episodes run at once."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from intercode_hf.models.base import Message, Request, Sampling
from intercode_hf.models.loading import load_model

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROGRAMS = ["awk", "cat", "chmod", "cut", "diff", "du", "find", "grep"]
PROGRAMS += ["head", "ls", "sed", "sort", "tar", "uniq", "wc", "xargs"]


def ask(question: str, max_new_tokens: int) -> Request:
    return Request((Message(role="user", content=question),), Sampling(max_new_tokens=max_new_tokens))


def seconds(requests: list[Request], workers: int) -> float:
    # A fresh model each time, so that neither side profits from prompts that the other has read.
    with closing(load_model(MODEL)) as model, ThreadPoolExecutor(workers) as pool:
        model.complete(ask("Hello", 2))
        start = time.perf_counter()
        list(pool.map(model.complete, requests))
        return time.perf_counter() - start


def measure() -> dict[str, float]:
    """Sixteen short questions, each answered in at most 32 tokens."""
    requests = [ask(f"Explain what `{program}` does in Bash, with an example.", 32) for program in PROGRAMS]
    alone, batched = seconds(requests, 1), seconds(requests, len(requests))
    return {"one_at_a_time_seconds": alone, "batched_seconds": batched, "ratio": alone / batched}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
