"""One cell, run by knnrs and by its peers."""

import statistics
from dataclasses import dataclass
from itertools import groupby

from .inputs import reseed
from .jobs import JOBS, contenders
from .timing import Outcome, duration, measure
from .work import Cell

PEER_MUST_BE_RIGHT = 0.75
"""Peers break ties in their own ways and round to float32, so they get some slack."""
CLOSE = 1.5
"""A runner-up within this factor of the leader may lead on another day."""


@dataclass(frozen=True)
class Contest:
    cell: Cell
    ours: Outcome
    peers: dict[str, Outcome]

    @property
    def ranking(self) -> list[tuple[float, str]]:
        """The time and name of each peer that finished with right answers, fastest first."""
        return sorted(
            (outcome.seconds, name)
            for name, outcome in self.peers.items()
            if outcome.seconds and outcome.right >= PEER_MUST_BE_RIGHT
        )

    @property
    def fault(self) -> str:
        """Why there is no ratio, if there is none."""
        if not self.ours.seconds or self.ours.right < 1:
            return self.ours.note or "WRONG ANSWERS"
        return "" if self.ranking else "no peer finished"

    @property
    def ratio(self) -> float:
        return 0 if self.fault else self.ranking[0][0] / self.ours.seconds

    @property
    def met(self) -> bool:
        return self.ratio >= self.cell.floor

    def leaders(self) -> list[str]:
        return [name for time, name in self.ranking[:2] if time <= CLOSE * self.ranking[0][0]]

    def also_ran(self) -> str:
        slower = {name: f"{time / self.ranking[0][0]:.1f}" for time, name in self.ranking}
        failed = {
            name: f"({outcome.note or 'wrong'})"
            for name, outcome in self.peers.items()
            if name not in slower and (outcome.note or outcome.seconds)
        }
        behind = [*list(slower.items())[1:], *failed.items()]
        return ", ".join(f"{name} {verdict}" for name, verdict in behind)

    def __str__(self) -> str:
        if self.fault:
            return f"{self.cell.name:25} {self.fault}"
        time, leader = self.ranking[0]
        times = f"{leader:19} {duration(time):>9} | knnrs {duration(self.ours.seconds):>9}"
        return f"{self.cell.name:25} {times} {self.ratio:6.1f}x (floor {self.cell.floor:g}x)"


def hold(cell: Cell, leaders: list[str]) -> Contest:
    """The other peers run only if none of the known leaders finishes."""
    reseed()
    work, field = cell.load(), contenders(cell)

    def run(name: str) -> Outcome:
        return measure(field[name], work, JOBS[cell.job].agree)

    contest = Contest(cell, run("knnrs"), {name: run(name) for name in leaders})
    if not contest.ranking:
        contest.peers.update({name: run(name) for name in field if name not in [*leaders, "knnrs"]})
    return contest


def mean_ratio(contests: list[Contest]) -> float:
    ratios = [contest.ratio for contest in contests if contest.ratio]
    return statistics.geometric_mean(ratios) if ratios else 0


def summary(contests: list[Contest]) -> str:
    short = [f"`{contest.cell.name}`" for contest in contests if not contest.met]
    means = [f"{mean_ratio(contests):.1f}x in all"]
    for prefix, group in groupby(contests, lambda contest: contest.cell.name.partition("-")[0]):
        if len(family := list(group)) > 1:
            means.append(f"{mean_ratio(family):.1f}x for `{prefix}-*`")
    return (
        f"{len(contests) - len(short)} of {len(contests)} cells are at their floor. "
        f"Short: {', '.join(short) or 'none'}.\nGeometric means: {', '.join(means)}."
    )
