"""Runs a small local model through every text strategy and environment, and prints the table. A rerun resumes."""

import subprocess
from pathlib import Path

from intercode_hf.runs.results import read_results
from intercode_hf.runs.summary import summarise

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHORT = ("--max-turns", "3", "--max-new-tokens", "96")


def run(dataset: str, strategy: str, *options: str) -> Path:
    out = Path(f"{dataset}-{strategy}{'-short' * bool(options)}.json")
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
    print_row(run("bash", "single_turn"))
    hundreds = {(name, "try_again"): run(name, "try_again", "--limit", "100", *SHORT) for name in ("sql", "python")}
    for path in hundreds.values():
        print_row(path)
    for dataset in ("bash", "sql", "python"):
        for strategy in ("single_turn", "try_again", "react", "plan_solve"):
            print_row(hundreds.get((dataset, strategy)) or run(dataset, strategy, "--limit", "50", *SHORT), first=50)


if __name__ == "__main__":
    main()
