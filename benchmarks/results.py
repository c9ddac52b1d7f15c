"""The times of a run, and the file from which the manual's figures are made."""

import json
import platform
import statistics
import tomllib
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Self

from knnrs import _knnrs

from .contest import Outcome
from .machine import THREADS, processor
from .text import duration, times
from .work import OURS

ROOT = Path(__file__).parent.parent
FILE = Path(__file__).with_name("results.json")


@dataclass(frozen=True)
class Result:
    """One cell's times, in seconds, or the fault for which it has none."""

    table: str
    about: str
    peer: str = ""
    peer_seconds: float = 0.0
    our_seconds: float = 0.0
    fault: str = ""

    @classmethod
    def of(cls, outcome: Outcome, table: str, about: str) -> Self:
        if OURS in outcome.dropped:
            return cls(table, about, fault=f"knnrs: {outcome.dropped[OURS]}")
        if not outcome.ranked_peers():
            return cls(table, about, fault="no peer finished")
        peer = outcome.ranked_peers()[0]
        return cls(table, about, peer, outcome.seconds[peer], outcome.seconds[OURS])

    @property
    def ratio(self) -> float:
        return 0.0 if self.fault else self.peer_seconds / self.our_seconds

    @property
    def library(self) -> str:
        """A peer's name is its library's, and then perhaps a hyphen and its set-up."""
        return self.peer.partition("-")[0]

    def __str__(self) -> str:
        if self.fault:
            return self.fault
        theirs = f"{self.peer:19} {duration(self.peer_seconds):>8}"
        return f"{theirs} | knnrs {duration(self.our_seconds):>8} {times(self.ratio):>7}"


def mean_ratio(results: list[Result]) -> float:
    return statistics.geometric_mean(result.ratio for result in results)


def worst(results: list[Result]) -> Result:
    return min(results, key=lambda result: result.ratio)


def under_twice(results: list[Result]) -> int:
    return sum(result.ratio < 2 for result in results)


def this_machine() -> str:
    return (
        f"{THREADS} cores of {processor()}, at the SIMD level `{_knnrs.simd_level()}`, "
        f"under {platform.system()} and Python {platform.python_version()}"
    )


def installed_versions() -> dict[str, str]:
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["dependency-groups"]
    wanted = {"knnrs", "numpy", "scipy", "scikit-learn", *groups["peers"]}
    installed = {
        package.name.lower().replace("_", "-"): package.version
        for package in metadata.distributions()
    }
    return {name: installed[name] for name in sorted(wanted & installed.keys())}


@dataclass
class Record:
    """The results by the cells' names, and the conditions under which all of them were measured."""

    machine: str
    versions: dict[str, str]
    results: dict[str, Result] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        saved = json.loads(path.read_text("utf-8"))
        results = {name: Result(**result) for name, result in saved["results"].items()}
        return cls(saved["machine"], saved["versions"], results)

    @classmethod
    def to_extend(cls, path: Path) -> Self:
        """What the file holds, so that tables can be run one at a time."""
        new = cls(this_machine(), installed_versions())
        if not path.exists():
            return new
        old = cls.read(path)
        if old.machine != new.machine or old.versions != new.versions:
            raise SystemExit(f"{path} is from another machine or other versions: delete it first")
        return old

    def write(self, path: Path) -> None:
        """One cell a line, so that the file reads as a table."""
        cells = []
        for name, result in self.results.items():
            facts = {
                key: float(f"{value:.4g}") if isinstance(value, float) else value
                for key, value in asdict(result).items()
                if value
            }
            cells.append(f"  {json.dumps(name)}: {json.dumps(facts)}")
        lines = [
            "{",
            f' "machine": {json.dumps(self.machine)},',
            f' "versions": {json.dumps(self.versions)},',
            ' "results": {',
            ",\n".join(cells),
            " }",
            "}",
        ]
        path.write_text("\n".join(lines) + "\n", "utf-8")

    def of_table(self, table: str) -> list[Result]:
        return [result for result in self.results.values() if result.table == table]
