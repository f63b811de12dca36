"""Runs the benchmarks in scripts/benchmarks, each in a process of its own, and prints their figures.

It needs Docker and bubblewrap, the `verified` datasets (or their sources), and an otherwise idle machine.
"""

import argparse
import subprocess
import sys
from pathlib import Path

BENCHMARKS = {path.stem: path for path in sorted(Path(__file__).with_name("benchmarks").glob("[a-z]*"))}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"the default is all of: {', '.join(BENCHMARKS)}")
    for name in parser.parse_args().names or BENCHMARKS:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark {name}")
        print(f"\n== {name}", flush=True)
        subprocess.run([sys.executable, BENCHMARKS[name]], check=True)
