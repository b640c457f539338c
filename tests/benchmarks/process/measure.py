#!/usr/bin/env python3
"""Compare `opt` with the stock `opt` as whole processes: start-up, reading and printing, and peak memory."""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

TINY = """script {
    entry fn main(x: u64) -> u64 {
        entry(x: u64):
        v0 = const u64 7
        v1 = add x, v0
        ret u64 v1
    }
}
"""

# What `forc build --release` runs, by the names that both programs take.
RELEASE_PASSES = """
lower-init-aggr mem2reg fn-dedup-release inline arg-mut-tagger simplify-cfg globals-dce dce inline arg-mut-tagger ccp
const-folding simplify-cfg cse const-folding simplify-cfg globals-dce dce fn-dedup-release const-demotion arg-demotion
ret-demotion misc-demotion arg-mut-tagger memcpyopt dce simplify-cfg memcpyprop-reverse sroa mem2reg dce
"""

Command = list[str]


class Cost(NamedTuple):
    milliseconds: float
    megabytes: float


def run(command: Command, output: Path | None) -> Cost | None:
    """The wall time and peak memory of one run, or None if it fails. It writes a new file, or prints to nowhere."""
    if output:
        output.unlink(missing_ok=True)
        command = [*command, "-o", str(output)]
    silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    start = time.perf_counter()
    child = os.posix_spawn(command[0], command, {}, file_actions=silence)
    _, status, usage = os.wait4(child, 0)
    return Cost(1000 * (time.perf_counter() - start), usage.ru_maxrss / 1024) if status == 0 else None


def times(commands: list[Command], output: Path | None, runs: int) -> list[list[float]]:
    """The milliseconds of each run of each command. They take turns, so that a change in load meets all alike."""
    samples: list[list[float]] = [[] for _ in commands]
    for _ in range(runs):
        for command, sample in zip(commands, samples, strict=True):
            cost = run(command, output) or sys.exit(f"failed: {' '.join(command)}")
            sample.append(cost.milliseconds)
    return samples


def show_start_up(opt: str, stock: str, output: Path, runs: int) -> None:
    tiny = output.with_name("tiny.ir")
    tiny.write_text(TINY)
    commands = [[opt, "-O2", "-i", str(tiny)], [stock, *RELEASE_PASSES.split(), "-i", str(tiny)]]
    print(f"A tiny module, {runs} runs")
    for title, sample in zip(["our -O2", "stock passes"], times(commands, output, runs), strict=True):
        print(f"{title:>14}: least {min(sample):.2f} ms, median {statistics.median(sample):.2f} ms")


def show_reading(opt: str, stock: str, files: list[Path], output: Path | None, runs: int) -> None:
    print(f"\nReading, and printing to {'a file' if output else 'standard output'}, the least of {runs} runs")
    print(f"{'KB':>7}{'stock ms':>10}{'our ms':>9}{'ratio':>7}")
    ratios, their_total, our_total = [], 0.0, 0.0
    for file in files:
        theirs, ours = map(min, times([[stock, "-i", str(file)], [opt, "-i", str(file)]], output, runs))
        ratios.append(theirs / ours)
        their_total, our_total = their_total + theirs, our_total + ours
        print(f"{file.stat().st_size // 1000:7}{theirs:10.2f}{ours:9.2f}{ratios[-1]:7.1f}  {file.name}", flush=True)
    means = f"geometric mean {statistics.geometric_mean(ratios):.2f}, totals {their_total / our_total:.2f}"
    print(f"{len(files)} files: {means}, worst {min(ratios):.1f}, best {max(ratios):.1f}")


def show_memory(opt: str, stock: str, files: list[Path], output: Path) -> None:
    passes = RELEASE_PASSES.split()
    columns = {
        "stock read": [stock],
        "our read": [opt],
        "stock passes": [stock, *passes],
        "our passes": [opt, *passes],
        "our -O2": [opt, "-O2"],
    }
    print(f"\nPeak megabytes\n{'KB':>7}{''.join(f'{title:>14}' for title in columns)}")
    for file in files:
        costs = [run([*command, "-i", str(file)], output) for command in columns.values()]
        cells = "".join(f"{cost.megabytes:14.0f}" if cost else f"{'failed':>14}" for cost in costs)
        print(f"{file.stat().st_size // 1000:7}{cells}  {file.name}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opt", help="the path of a release build of our program")
    parser.add_argument("stock", help="the path of a release build of the `opt` of the crate sway-ir")
    parser.add_argument("files", nargs="+", type=Path, help="IR; those that the stock program cannot read are left out")
    parser.add_argument("--runs", type=int, default=21)
    # A child's peak memory starts at that of this process, which would hide that of a small module.
    parser.add_argument("--large", type=int, default=1_000_000, help="show memory for files of this many bytes")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.ir")
        # How long ago a program was written changes what its start costs, so both are written now.
        opt, stock = (str(shutil.copy(getattr(args, name), Path(folder, name))) for name in ("opt", "stock"))
        files = [file for file in args.files if run([stock, "-i", str(file)], output)]
        files.sort(key=lambda file: file.stat().st_size)
        print(f"The stock program reads {len(files)} of {len(args.files)} files")
        if not files:
            sys.exit(1)
        show_start_up(opt, stock, output, 10 * args.runs)
        for place in (None, output):
            show_reading(opt, stock, files, place, args.runs)
        show_memory(opt, stock, [file for file in files if file.stat().st_size >= args.large], output)


if __name__ == "__main__":
    main()
