"""Time cells against their fastest peers. Exits with 1 if one is wrong or under its floor."""

import argparse
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

from . import chart, oracle, results
from .contest import Outcome, hold
from .inputs import NoData, reseed
from .results import Record, Result, mean_ratio, under_twice, worst
from .tables import TABLES
from .text import duration, times
from .timing import UNSUPPORTED
from .work import Cell


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "cells",
        nargs="*",
        default=["*"],
        help=f"tables ({', '.join(TABLES)}), patterns such as 'kd-*', or 'chart' for its bars",
    )
    parser.add_argument("--budget", type=float, default=1.0, help="seconds for each contender")
    parser.add_argument("--all-peers", action="store_true", help="not just the known leaders")
    parser.add_argument(
        "--save",
        nargs="?",
        const=results.FILE,
        type=Path,
        metavar="FILE",
        help="add the times to this file, by default benchmarks/results.json",
    )
    return parser.parse_args()


def chosen_cells(words: list[str]) -> Iterator[tuple[str, Cell]]:
    """Each with its table's name."""
    patterns = [*words, *chart.CELLS] if "chart" in words else words
    for table, cells in TABLES.items():
        for cell in cells:
            if table in words or any(fnmatch(cell.name, pattern) for pattern in patterns):
                yield table, cell


def run(cell: Cell, budget: float, all_peers: bool) -> Outcome:
    """The other peers run only if they are asked for, or if no known leader finishes."""
    reseed()
    work = cell.load()
    oracle.distances(work)  # Cached here, it serves every contender's process.
    if cell.leaders and not all_peers:
        outcome = hold(cell.job.against(*cell.leaders), work, budget)
        if outcome.ranked_peers():
            return outcome
    # The leaders go first, so that the others are cut short soon.
    return hold(cell.job.against(*cell.leaders, *cell.job.contenders), work, budget)


def also_ran(outcome: Outcome) -> str:
    slower = [f"{name} {duration(outcome.seconds[name])}" for name in outcome.ranked_peers()[1:]]
    failed = [f"{name} ({why})" for name, why in outcome.dropped.items() if why != UNSUPPORTED]
    return ", ".join(slower + failed)


def summary(table: str, finished: list[Result]) -> str:
    return (
        f"{table}: {len(finished)} cells, geometric mean {times(mean_ratio(finished))}, "
        f"worst {times(worst(finished).ratio)}, {under_twice(finished)} under 2x"
    )


def main() -> int:
    args = arguments()
    record = Record.to_extend(args.save) if args.save else None
    import_module("sklearn.neighbors")  # Once here, rather than a second in every process.

    cells = list(chosen_cells(args.cells))
    width = max((len(cell.name) for _, cell in cells), default=0)
    measured = []
    short = []
    for table, cell in cells:
        try:
            outcome = run(cell, args.budget, args.all_peers)
        except NoData as reason:
            print(f"{cell.name:{width}} skipped: {reason}", flush=True)
            continue
        result = Result.of(outcome, table, cell.about)
        measured.append(result)
        print(f"{cell.name:{width}} {result}", flush=True)
        if args.all_peers or result.fault:
            print("    the others:", also_ran(outcome), flush=True)
        if result.ratio < cell.floor:
            short.append(f"{cell.name} ({cell.floor:g}x)")
        if record:
            record.results[cell.name] = result
            record.write(args.save)

    for table in TABLES:
        if finished := [each for each in measured if each.table == table and not each.fault]:
            print(summary(table, finished))
    print("Under their floors:", ", ".join(short) or "none")
    return 0 if measured and not short else 1


if __name__ == "__main__":
    sys.exit(main())
