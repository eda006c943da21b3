"""RSTformer beside stock LED: alternating runs, one process each, medians, and the ratios."""

import argparse
import json
import subprocess
import sys
from importlib.metadata import version
from statistics import median
from typing import Any, NamedTuple

import torch


class Row(NamedTuple):
    work: str
    tokens: int
    systems: tuple[str, ...]
    rounds: int
    """Stock LED needs minutes for a 16,384-token row on a CPU."""

    @property
    def name(self) -> str:
        return f"{self.work}:{self.tokens}"


ROWS = (
    Row("attention", 8192, ("stock", "typed"), 3),
    Row("train", 4096, ("stock", "typed", "none"), 3),
    Row("train", 16384, ("typed",), 1),
    Row("train_checkpointed", 16384, ("stock", "typed"), 1),
    Row("decode", 1024, ("stock", "typed", "none"), 1),
    Row("decode", 4096, ("typed",), 1),
    Row("decode", 16384, ("stock", "typed", "none"), 1),
)


def measure(row: Row, system: str, size: str) -> dict[str, Any]:
    command = [sys.executable, "-m", "benchmarks.workloads", row.work, system, str(row.tokens), size]
    result: dict[str, Any] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    print(f"{row.name} {system}: {result['seconds']:.3f} s, {result['bytes'] / 1e9:.2f} GB", file=sys.stderr)
    return result


def line(row: Row, runs: dict[str, list[dict[str, Any]]]) -> str:
    seconds = {system: median(run["seconds"] for run in results) for system, results in runs.items()}
    gigabytes = {system: median(run["bytes"] for run in results) / 1e9 for system, results in runs.items()}
    cells = [row.work, f"{row.tokens:,}", str(len(runs["typed"]))]
    cells += [f"{seconds[s]:.3g} s, {gigabytes[s]:.2f} GB" if s in runs else "" for s in ("stock", "typed")]
    has_stock, has_none = "stock" in runs, "none" in runs
    cells.append(f"{seconds['stock'] / seconds['typed']:.1f}x" if has_stock else "")
    cells.append(f"{gigabytes['typed'] / gigabytes['stock']:.2f}" if has_stock else "")
    cells.append(f"{seconds['typed'] / seconds['none'] - 1:+.0%}" if has_none else "")
    compared = has_stock and has_none and row.work == "decode"
    cells.append(("yes" if runs["none"][0]["output"] == runs["stock"][0]["output"] else "NO") if compared else "")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"default: all of {', '.join(row.name for row in ROWS)}")
    parser.add_argument("--size", choices=("tiny", "base", "large"), default="base", help="LED size (default: base)")
    parser.add_argument("--rounds", type=int, help="runs of each system (default: 1 or 3, by row)")
    options = parser.parse_args()
    if unknown := set(options.rows) - {row.name for row in ROWS}:
        parser.error(f"no such row: {', '.join(unknown)}")

    print("| Work | Source tokens | Runs | Stock LED | RSTformer | Speed | Memory | typed over none | Same tokens |")
    print("| --- | --- | --- | --- | --- | --- | --- | --- | --- |")
    for row in ROWS:
        if not options.rows or row.name in options.rows:
            systems = ("stock", *row.systems) if torch.cuda.is_available() else row.systems
            runs: dict[str, list[dict[str, Any]]] = {system: [] for system in systems}
            for _ in range(options.rounds or row.rounds):
                for system, results in runs.items():
                    results.append(measure(row, system, options.size))
            print(line(row, runs), flush=True)
    hardware = runs["typed"][0]["hardware"]
    print(f"\nLED-{options.size} size; {hardware}; torch {version('torch')}, transformers {version('transformers')}.")


if __name__ == "__main__":
    main()
