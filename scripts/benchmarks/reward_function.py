"""Completions a second through TRL's reward function under `local`, and the CPU time that an episode costs."""

import os
import time
from pathlib import Path

from intercode_hf import catalog, make_reward_function

BATCH, SECONDS = 64, 5
HEADROOM = 2  # for Ray and for uneven batches


def busy_seconds() -> float:
    """Of the whole machine, because no parent is told what the processes in a live sandbox used."""
    user, nice, system, _, _, interrupts, soft_interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + interrupts + soft_interrupts) / os.sysconf("SC_CLK_TCK")


def measure_dataset(dataset: str, comment: str) -> dict[str, float]:
    """The golds of `sample`. A comment makes each completion differ, since equal ones are run once."""
    reward = make_reward_function(dataset, "sample", sandbox="local")
    tasks = catalog.open_config(dataset, "sample", "local").tasks("test")
    batch = [tasks[number % len(tasks)] for number in range(BATCH)]
    completions = [f"```\n{comment} {number}\n{task.gold}\n```" for number, task in enumerate(batch)]

    def score_batch() -> None:
        if reward(completions=completions, task_id=[task.task_id for task in batch]) != [1.0] * BATCH:
            raise RuntimeError(f"A gold of {dataset} failed.")

    score_batch()
    started, busy, scored = time.perf_counter(), busy_seconds(), 0
    while (elapsed := time.perf_counter() - started) < SECONDS:
        score_batch()
        scored += BATCH
    cost = (busy_seconds() - busy) / scored
    return {
        f"{dataset}, completions a second": scored / elapsed,
        f"{dataset}, CPU ms an episode": 1000 * cost,
        f"{dataset}, estimated cores for a million an hour": HEADROOM * cost * 1_000_000 / 3600,
    }


def measure() -> dict[str, float]:
    return measure_dataset("bash", "#") | measure_dataset("python", "#") | measure_dataset("sql", "--")


if __name__ == "__main__":
    for name, figure in measure().items():
        print(f"{name}: {figure:.4g}")
