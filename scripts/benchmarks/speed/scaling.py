"""How the time grows with ten times the episodes, files, rows or output."""

import json
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import chdir
from itertools import cycle, islice
from pathlib import Path

from timing import seconds

from intercode_hf import catalog, make_env, test_intercode

COUNT = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) SELECT {} FROM n"


def episodes(count: int) -> float:
    tasks = islice(cycle(catalog.open_config("bash", "sample").tasks("test")), count)
    Path("golds.jsonl").write_text("\n".join(json.dumps({"task_id": t.task_id, "prediction": t.gold}) for t in tasks))
    return seconds(lambda: test_intercode("results.json", "golds.jsonl", sandbox="docker", workers=1))


def own_task(name: str, gold: str, answer: str, *options: str) -> float:
    """The answer is right but differs from the gold, so that all of the comparison runs."""
    Path(f"{name}.json").write_text(json.dumps([{"query": "Give the answer.", "gold": gold}]))
    build = ["intercode", "build", "--tasks", f"{name}.json", "--sandbox", "docker", *options]
    subprocess.run(build, check=True, capture_output=True)
    with make_env(name, sandbox="docker") as env:

        def solve() -> None:
            env.reset(0)
            env.act(answer)
            if not (score := env.score()).success:
                raise RuntimeError(score.reason)

        return seconds(solve, 9)


def files(count: int) -> float:
    Path(f"{count}.sh").write_text(f"mkdir /many; cd /many; seq {count} | xargs touch")
    return own_task(f"scaling-files-{count}", "chmod 600 /many/*", "chmod go-r /many/*", "--filesystem", f"{count}.sh")


def rows(count: int) -> float:
    Path("empty.sql").write_text("CREATE TABLE nothing_ (i);")
    gold, answer = COUNT.format(count, "i, 'r' || i"), COUNT.format(count, "'r' || i, i") + " ORDER BY -i"
    return own_task(f"scaling-rows-{count}", gold, answer, "--env", "sql", "--database", "empty.sql")


def output(count: int) -> float:
    return own_task(f"scaling-output-{count}", f"seq -f item%g {count}", f"seq -f '  item%g' {count}")


SIZES: dict[str, tuple[Callable[[int], float], int]] = {
    "episodes": (episodes, 300),
    "files": (files, 500),
    "rows": (rows, 5000),
    "lines of output": (output, 5000),
}


def measure() -> dict[str, tuple[int, float, float]]:
    """For each, the smaller size, its seconds, and the seconds for ten times as much."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        episodes(24)
        return {name: (size, time(size), time(10 * size)) for name, (time, size) in SIZES.items()}
