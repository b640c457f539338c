#!/usr/bin/env python3
"""Show how the time and memory of `opt` grow with ten times the input."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from shapes import SHAPES


def measure(command: list[str]) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of one run."""
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def best_of(runs: int, command: list[str]) -> tuple[float, float]:
    return min(measure(command) for _ in range(runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opt", default="target/release/opt")
    parser.add_argument("--levels", nargs="+", default=["O0", "O1", "O2", "O3", "Os"])
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=list(SHAPES))
    parser.add_argument("--size", type=int, default=3000, help="the smaller of the two sizes")
    parser.add_argument("--runs", type=int, default=3, help="take the quickest of this many runs")
    parser.add_argument("--print", action="store_true", help="print the shapes' IR, and measure nothing")
    args = parser.parse_args()
    if args.print:
        sys.stdout.writelines(SHAPES[shape](args.size) for shape in args.shapes)
        return

    print(f"{'shape':14}{'level':6}{'seconds':>18}{'growth':>8}{'megabytes':>16}{'growth':>8}")
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "small.ir"), Path(folder, "large.ir")]
        for shape in args.shapes:
            # Written by another process, since a child's peak memory starts at that of its parent.
            for file, size in zip(files, (args.size, 10 * args.size), strict=True):
                with file.open("w") as out:
                    printer = [sys.executable, __file__, "--print", "--shapes", shape, "--size", str(size)]
                    subprocess.run(printer, stdout=out, check=True)
            for level in args.levels:
                (time, memory), (more_time, more_memory) = (
                    best_of(args.runs, [args.opt, "-j1", f"-{level}", str(file)]) for file in files
                )
                times = f"{time:9.3f}{more_time:9.3f}{more_time / time:8.1f}"
                memories = f"{memory:8.0f}{more_memory:8.0f}{more_memory / memory:8.1f}"
                print(f"{shape:14}{level:6}{times}{memories}", flush=True)


if __name__ == "__main__":
    main()
