"""Times the matrix.

It lists and plans 1,000 generated cells. Then it rebuilds the quick tier several times, which needs
an idle machine. Options of `wheelproof matrix` choose other cells, and leave out the planning.
With --empty-cache, the cold run also downloads.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from common.rounds import in_rounds, summary

RECIPE = """version = "1.0"
[[cells]]
arch = ["x86_64", "aarch64"]
version = ["1.0", "1.1", "1.2", "1.3", "1.4"]
python = ["3.11", "3.12"]
proof = "inferred"
minutes = {minutes}
"""


class Timed(NamedTuple):
    wall: float
    cpu: float
    out: str

    def __str__(self):
        return f"{self.wall:7.1f} s wall {self.cpu:7.1f} s CPU"


def timed(*words, cwd=None):
    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, used = time.monotonic(), cpu()
    done = subprocess.run([sys.executable, "-m", *words], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(
            f"{' '.join(words)} failed, so there is nothing to time:\n{done.stdout}{done.stderr}"
        )
    return Timed(time.monotonic() - start, cpu() - used, done.stdout)


def planning(root):
    for number in range(50):
        (root / f"projects/p{number}").mkdir(parents=True)
        (root / f"projects/p{number}/recipe.toml").write_text(
            RECIPE.format(minutes=1 + number % 20)
        )
    (root / "tests/matrix").mkdir(parents=True)
    identity = [
        "-c",
        "user.name=benchmark",
        "-c",
        "user.email=benchmark@example.org",
        "-c",
        "commit.gpgsign=false",
    ]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Recipes"]):
        subprocess.run(["git", *words], cwd=root, check=True, capture_output=True)
    (root / "projects/p7/probe.py").touch()
    for options in ([], ["--shards", "256"], ["--changed-since", "HEAD"]):
        run = timed("wheelproof", "matrix", "--list", "--json", *options, cwd=root)
        print(
            f"{' '.join(['--list --json', *options]):<36}{run}  "
            f"{len(json.loads(run.out)['include'])} entries"
        )
    run = timed(
        "pytest", "-p", "wheelproof.matrix.plugin", "--collect-only", "-q", "tests/matrix", cwd=root
    )
    print(f"{'pytest --collect-only':<36}{run}  {run.out.count('::')} items")


def running(root, cells):
    def matrix(label, *options):
        run = timed("wheelproof", "matrix", *cells, "--out", str(root / "dist"), *options)
        print(f"{label:<36}{run}  {run.cpu / run.wall:.2f} cores busy", flush=True)
        return run

    cold = matrix("cold, with the defaults", "--rebuild")
    again = matrix("again, with nothing changed")

    def with_workers(count):
        return matrix(f"-n {count} --jobs 1 --rebuild", "-n", count, "--jobs", "1", "--rebuild")

    ratios = in_rounds(lambda: with_workers("1").wall / with_workers("2").wall)
    print(f"A rerun takes {again.wall / cold.wall:.1%} of the cold time.")
    print(f"One worker ÷ two: {summary(ratios)}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--empty-cache", action="store_true")
    args, cells = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.empty_cache:
            os.environ["WHEELPROOF_CACHE"] = f"{folder}/cache"
        if not cells:
            planning(Path(folder))
        running(Path(folder), cells or ["--tier", "quick"])


if __name__ == "__main__":
    main()
