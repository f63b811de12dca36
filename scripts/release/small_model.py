"""Runs a small local model through every text strategy and environment, and prints the table. A rerun resumes."""

import subprocess
from pathlib import Path

from intercode_hf.runs.results import read_results
from intercode_hf.runs.summary import summarise

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Short, so that two cores finish within an hour.
TOKENS = {"bash": 64, "sql": 64, "python": 96}
TURNS = {"single_turn": 1, "try_again": 3, "react": 2, "plan_solve": 2}


def run(dataset: str, strategy: str, limit: int | None = None) -> Path:
    """With no limit, every task at the default settings."""
    out = Path(f"{dataset}-{strategy}-{limit or 'all'}.json")
    options = (
        f"--limit {limit} --max-turns {TURNS[strategy]} --max-new-tokens {TOKENS[dataset]}".split() if limit else []
    )
    command = ["intercode", "run", dataset, "--model", MODEL, "--strategy", strategy, "--sandbox", "docker"]
    subprocess.run([*command, *options, "--out", str(out)], check=True, stdout=subprocess.DEVNULL)
    return out


def print_row(path: Path, first: int | None = None) -> None:
    results = read_results(path)
    summary = summarise(results.tasks[:first])
    rates = f"{100 * summary.success_rate:.1f} | {100 * summary.error_rate:.1f} | {summary.mean_turns:.2f}"
    print(f"| {results.run.dataset} | `{results.run.strategy}` | {summary.scored} | {rates} |", flush=True)


def main() -> None:
    print("| Dataset | Strategy | Tasks | Success Rate | Error % | Turns |\n|---|---|---|---|---|---|")
    hundreds = {(name, "try_again"): run(name, "try_again", 100) for name in ("sql", "python")}
    for path in hundreds.values():
        print_row(path)
    for dataset in ("bash", "sql", "python"):
        for strategy in TURNS:
            print_row(hundreds.get((dataset, strategy)) or run(dataset, strategy, 50), first=50)
    print_row(run("bash", "single_turn"))


if __name__ == "__main__":
    main()
