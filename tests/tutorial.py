#!/usr/bin/env python3
"""Follows docs/tutorial.md in an empty folder, as a new user would.

Usage: tutorial.py OPT FORC_OPT
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TUTORIAL = Path(__file__).resolve().parent.parent / "docs" / "tutorial.md"
BLOCK = re.compile(r"(?:^`(?P<path>[^`\n]+)`:\n\n)?^```(?P<kind>\w+)\n(?P<body>.*?)^```$", re.MULTILINE | re.DOTALL)
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def run(command: str, expected: list[str], environment: dict[str, str]) -> None:
    """Each expected line must appear, and the command must fail only if one of them is an error."""
    print("$", command, flush=True)
    if command.startswith("cd "):
        os.chdir(command.removeprefix("cd "))
        return
    # This is all that `forc` does with a plugin's name.
    words = re.sub("^forc opt", "forc-opt", command).split()
    result = subprocess.run(
        words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    lines = [line.strip() for line in COLOUR.sub("", result.stdout).splitlines()]
    for wanted in expected:
        pattern = ".*".join(map(re.escape, wanted.split("...")))
        if not any(re.fullmatch(pattern, line) for line in lines):
            sys.exit(f"expected the line {wanted!r} in:\n{result.stdout}")
    if (result.returncode != 0) != any(line.startswith("error:") for line in expected):
        sys.exit(f"unexpected exit status {result.returncode}:\n{result.stdout}")


def apply(diff: str) -> None:
    """Applies a diff of context and added lines to the pass."""
    lines = diff.splitlines(keepends=True)
    old = "".join(line[1:] for line in lines if not line.startswith("+"))
    source = Path("src/lib.rs")
    if old not in source.read_text():
        sys.exit(f"src/lib.rs lacks:\n{old}")
    source.write_text(source.read_text().replace(old, "".join(line[1:] for line in lines)))


def main(opt: str, forc_opt: str) -> None:
    with tempfile.TemporaryDirectory() as work:
        home, programs = Path.home(), Path(work, "bin")
        programs.mkdir()
        shutil.copy(opt, programs / "opt")
        shutil.copy(forc_opt, programs / "forc-opt")
        rust = {"CARGO_HOME": str(home / ".cargo"), "RUSTUP_HOME": str(home / ".rustup")}
        own = {"HOME": work, "TMPDIR": work, "XDG_DATA_HOME": work, "PATH": f"{programs}:{os.environ['PATH']}"}
        environment = rust | dict(os.environ) | own
        for name in ("CARGO_TARGET_DIR", "SWAYOPT_PLUGIN_PATH", "UPDATE_EXPECT"):
            environment.pop(name, None)
        os.chdir(work)
        for block in BLOCK.finditer(TUTORIAL.read_text()):
            if block["kind"] == "console":
                for step in re.split(r"^\$ ", block["body"], flags=re.MULTILINE)[1:]:
                    command, *expected = step.splitlines()
                    run(command, expected, environment)
            elif block["kind"] == "diff":
                apply(block["body"])
            else:
                Path(block["path"]).parent.mkdir(parents=True, exist_ok=True)
                Path(block["path"]).write_text(block["body"])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
