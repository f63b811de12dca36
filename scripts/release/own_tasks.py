"""Builds a table of cheap Bash tasks, and reports the time and the peak memory. The target is for 10,000 rows."""

import argparse
import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_ROWS, TARGET_SECONDS, TARGET_MB = 10_000, 600, 1024
KINDS = (
    ("Print the word crate{n}.", "echo crate{n}"),
    ("Create the empty file box{n}.", "touch box{n}"),
    ("Print the number of lines in stock.txt plus {n}.", "echo $(( $(wc -l < stock.txt) + {n} ))"),
    ("Copy stock.txt to copy{n}.txt.", "cp stock.txt copy{n}.txt"),
)


def measure(rows: int, sandbox: str) -> tuple[int, float, float]:
    """The tasks kept, the seconds taken, and the megabytes of the build's process, which holds every row."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "shop").mkdir()
        (folder / "shop" / "stock.txt").write_text("nails\nrope\nglue\n")
        with (folder / "many.csv").open("w", newline="") as file:
            tasks = ([cell.format(n=n) for cell in KINDS[n % len(KINDS)]] for n in range(rows))
            csv.writer(file).writerows([("query", "gold"), *tasks])
        command = [Path(sys.executable).with_name("intercode"), "build", "--tasks", "many.csv", "--filesystem", "shop"]
        variables = {**os.environ, "INTERCODE_HOME": str(folder / "home"), "INTERCODE_SANDBOX": sandbox}
        started = time.monotonic()
        subprocess.run(command, cwd=folder, env=variables, stdout=sys.stderr, check=True)
        seconds = time.monotonic() - started
        manifest = json.loads((folder / "intercode" / "many" / "intercode.json").read_text())
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    return manifest["configs"]["verified"]["sizes"]["test"], seconds, megabytes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=TARGET_ROWS)
    parser.add_argument("--sandbox", default="local")
    options = parser.parse_args()
    kept, seconds, megabytes = measure(options.rows, options.sandbox)
    print("| Sandbox | Rows | Kept | Seconds | Peak MB of the build's process |\n|---|---|---|---|---|")
    print(f"| {options.sandbox} | {options.rows:,} | {kept:,} | {seconds:.0f} | {megabytes:.0f} |")
    in_time = seconds < TARGET_SECONDS * options.rows / TARGET_ROWS
    sys.exit(0 if kept == options.rows and in_time and megabytes < TARGET_MB else "The target is missed.")
