#!/usr/bin/env python3
"""Compares `repair` and a plain link with the vendor's link, on programs that are drawn from seeds.

Prints a line for each build, and then how often each result came. Fails if a build is wrong, or if
none could be compared. Needs `fatbundle` on the path, and the variables of testdata/env.sh.
"""

import argparse
import collections
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import toolchains
from trial import Outcome, Result, Trial

# What `repair` and the linkers say when they stop, and the cause that this stands for.
CAUSES = {
    "^the vendor's fails too": "the vendor's link or its program fails too",
    "must exist once": "--with names a library with a device variable",
    "would keep the old device code": "a library that shares a variable was not named",
    "whose old device code": "a library that holds the changed code was not named",
    "together_that_share": "files that share a variable were not finished together",
    "as_this_member_changed": "a member has changed since the repair",
    "__cudaRegisterLinkedBinary": "a module lacks its device link",
    "[Uu]ndefined": "a symbol is undefined",
    "[Mm]ultiple definition|duplicate symbol": "a symbol is defined twice",
}


def cause_of(outcome: Outcome) -> str:
    """Returns in a few words why a build has stopped."""
    if outcome.result == Result.VERIFY_STOPPED:
        return outcome.detail
    if outcome.result not in (Result.REFUSED, Result.LINK_STOPPED):
        return ""
    for pattern, cause in CAUSES.items():
        if re.search(pattern, outcome.detail):
            return cause
    return outcome.detail.strip().partition("\n")[0]


def describe(outcome: Outcome) -> str:
    cause = cause_of(outcome)
    return f"{outcome.result.value} ({cause})" if cause else outcome.result.value


def try_seed(toolchain: toolchains.Toolchain, seed: int, work: Path, keep: Path | None) -> list[Outcome]:
    """Builds the program of `seed`, and prints its outcomes."""
    folder = work / str(seed)
    try:
        outcomes = Trial(toolchain, seed, folder).run()
    except (RuntimeError, subprocess.TimeoutExpired) as error:
        outcomes = [Outcome("a step of the test", Result.WRONG, str(error))]

    lines = []
    for outcome in outcomes:
        lines.append(f"{toolchain.model} {seed}, {outcome.build}: {describe(outcome)}\n")
        if outcome.result == Result.WRONG:
            lines.append(f"    {outcome.detail}\n")
    print("".join(lines), end="", flush=True)

    if keep is not None and any(outcome.result != Result.SAME for outcome in outcomes):
        shutil.copytree(folder, keep / f"{toolchain.model}-{seed}", dirs_exist_ok=True)
    shutil.rmtree(folder)
    return outcomes


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=toolchains.MODELS)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="the number of programs")
    parser.add_argument("--jobs", type=int, default=1, help="how many are built side by side")
    parser.add_argument("--keep", type=Path, help="a folder for those that stop or differ, with their logs")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    seeds = range(arguments.first, arguments.first + arguments.count)
    outcomes: list[Outcome] = []
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(arguments.jobs) as pool:
        toolchain = toolchains.find(arguments.model, Path(work))
        jobs = [pool.submit(try_seed, toolchain, seed, Path(work), arguments.keep) for seed in seeds]
        for job in jobs:
            outcomes += job.result()

    print(f"{len(seeds)} programs, {len(outcomes)} builds:")
    for description, count in collections.Counter(map(describe, outcomes)).most_common():
        print(f"{count:6} {description}")
    results = {outcome.result for outcome in outcomes}
    return 0 if Result.SAME in results and Result.WRONG not in results else 1


if __name__ == "__main__":
    sys.exit(main())
