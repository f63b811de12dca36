"""How long a report takes to build and to open. The argument is a results file, such as GPT-4's imported SQL log."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from intercode_hf import generate_intercode, test_intercode
from intercode_hf.runs.results import read_results
from intercode_hf.runs.summary import summarise

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


def build_seconds(results: Path, out: Path) -> float:
    """The whole command, its start included."""
    command = Path(sys.executable).with_name("intercode")
    start = time.perf_counter()
    subprocess.run([command, "report", results, "--out", out], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def open_seconds(report: Path) -> float:
    """From asking a running browser for the page until its script has run and a frame is drawn."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*QUIET, "--disable-gpu"])
        page = browser.new_page()
        start = time.perf_counter()
        page.goto(report.as_uri())
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - start


def measure(results: Path) -> dict[str, float]:
    run = read_results(results)
    episodes = len(run.tasks)
    run.tasks = [episode.model_copy(update={"sample": sample}) for episode in run.tasks for sample in range(10)]
    run.summary = summarise(run.tasks)
    with tempfile.TemporaryDirectory() as folder:
        tenfold, report = Path(folder, "tenfold.json"), Path(folder, "report.html")
        tenfold.write_text(run.model_dump_json(), "utf-8")
        larger, given = build_seconds(tenfold, report), build_seconds(results, report)
        return {
            "episodes": episodes,
            "megabytes": report.stat().st_size / 1e6,
            "build_seconds": given,
            "open_seconds": open_seconds(report),
            "tenfold_build_seconds": larger,
            "tenfold_ratio": larger / given,
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/results.json")
        if not sys.argv[1:]:
            test_intercode(path, generate_intercode("gold", dataset="sql", generations_dir=scratch))
        print(json.dumps(measure(path), indent=2))
