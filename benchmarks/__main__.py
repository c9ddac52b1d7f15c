"""Run the cells whose names match, and exit with 1 if one is under its floor."""

import argparse
import json
import sys
from fnmatch import fnmatch
from pathlib import Path

from . import report
from .cells import CELLS
from .contest import hold, summary
from .inputs import NoData

LEADERS = Path(__file__).with_name("leaders.json")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'kd-*'")
    parser.add_argument("--all-peers", action="store_true", help="not just the known leaders")
    parser.add_argument("--record", action="store_true", help="run all peers; rewrite the leaders")
    parser.add_argument("--report", action="store_true", help="rewrite the manual's figures")
    return parser.parse_args()


def main() -> int:
    args = arguments()
    leaders = json.loads(LEADERS.read_text())
    all_peers = args.all_peers or args.record
    contests = []
    for cell in CELLS:
        if not any(fnmatch(cell.name, pattern) for pattern in args.patterns):
            continue
        try:
            contest = hold(cell, [] if all_peers else leaders.get(cell.name, []))
        except NoData as reason:
            print(f"{cell.name:25} skipped: {reason}", flush=True)
            continue
        contests.append(contest)
        print(contest, flush=True)
        if all_peers or not contest.ranking:
            print("    behind the leader:", contest.also_ran(), flush=True)
        if args.record:
            leaders[cell.name] = contest.leaders()
            LEADERS.write_text(json.dumps(leaders, indent=1) + "\n")

    print(summary(contests))
    if args.report and any(contest.ratio for contest in contests):
        report.write(contests)
    return 0 if contests and all(contest.met for contest in contests) else 1


if __name__ == "__main__":
    sys.exit(main())
