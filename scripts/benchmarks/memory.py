"""Peak memory, in MB, of `intercode test` on few and on many Bash episodes."""

import json
import os
import subprocess
import tempfile
from itertools import cycle, islice
from pathlib import Path

from intercode_hf import catalog


def peak_mb(episodes: int) -> float:
    tasks = islice(cycle(catalog.open_config("bash").tasks("test")), episodes)
    with tempfile.TemporaryDirectory() as folder:
        lines = (json.dumps({"task_id": task.task_id, "prediction": "echo {1..1000}"}) + "\n" for task in tasks)
        Path(folder, "p.jsonl").write_text("".join(lines))
        command = ["intercode", "test", f"{folder}/p.jsonl", "--out", f"{folder}/results.json", "--sandbox", "docker"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise RuntimeError("Scoring failed.")
    return usage.ru_maxrss / 1024


def measure() -> dict[str, float]:
    return {f"{episodes:,} episodes": peak_mb(episodes) for episodes in (2_000, 20_000)}


if __name__ == "__main__":
    for name, figure in measure().items():
        print(f"{name}: {figure:.0f}")
