"""One job, run by knnrs and by its peers in turns, so that the machine's noise falls on all."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

from .timing import TIMEOUT_S, Contender, DroppedOut
from .work import OURS, Job, Work

TURNS = 4
"""A contender's budget is spent in this many turns, if its runs are short enough."""
LONG_RUN_BUDGETS = 4
"""A run that takes this many budgets is not repeated. Any shorter one is, at least once."""
HOPELESS = 2.0
"""A peer that takes this many times as long as the fastest peer so far gets no further turn."""
PATIENCE_S = 0.2
"""A hopeless first run is cut short only after this much more, since it may just have hiccuped."""
PEER_MUST_BE_RIGHT = 0.75
"""Peers break ties in their own ways and round to float32, so they get some slack."""


@dataclass
class Outcome:
    seconds: dict[str, float] = field(default_factory=dict)
    """The shortest run of each contender that answered rightly."""
    dropped: dict[str, str] = field(default_factory=dict)
    """Why each of the others has no time."""

    def ranked_peers(self) -> list[str]:
        """The fastest first."""
        return sorted(self.seconds.keys() - {OURS}, key=self.seconds.__getitem__)


class Contest:
    """The contenders that are still in, and why the others are out."""

    def __init__(self, contenders: dict[str, Contender], budget: float) -> None:
        self.contenders = contenders
        self.budget = budget
        self.dropped: dict[str, str] = {}

    def run(self) -> Outcome:
        for name in list(self.contenders):
            with self.may_drop_out(name) as contender:
                contender.await_set_up()
        for name in list(self.contenders):
            with self.may_drop_out(name) as contender:
                self.first_turn(name, contender)
        for _ in range(TURNS - 1):
            for name in list(self.contenders):
                with self.may_drop_out(name) as contender:
                    if self.deserves_a_turn(name, contender):
                        contender.turn(self.budget / TURNS)
        return Outcome({name: each.best for name, each in self.contenders.items()}, self.dropped)

    @contextmanager
    def may_drop_out(self, name: str) -> Iterator[Contender]:
        try:
            yield self.contenders[name]
        except DroppedOut as reason:
            self.contenders.pop(name).close()
            self.dropped[name] = str(reason)

    def hopeless_time(self) -> float:
        peers = (each.best for name, each in self.contenders.items() if name != OURS)
        return min(HOPELESS * min(peers, default=TIMEOUT_S), TIMEOUT_S)

    def first_turn(self, name: str, contender: Contender) -> None:
        timeout = TIMEOUT_S if name == OURS else self.hopeless_time() + PATIENCE_S
        right = contender.first_turn(self.budget / TURNS, timeout)
        if right < (1 if name == OURS else PEER_MUST_BE_RIGHT):
            raise DroppedOut("wrong answers")

    def deserves_a_turn(self, name: str, contender: Contender) -> bool:
        if name != OURS and contender.best > self.hopeless_time():
            return False
        if len(contender.times) == 1:
            return contender.best < LONG_RUN_BUDGETS * self.budget
        return sum(contender.times) < self.budget


def hold(job: Job, work: Work, budget: float) -> Outcome:
    """Time each of the job's contenders for about `budget` seconds."""
    with ExitStack() as processes:
        contenders = {
            name: processes.enter_context(closing(Contender(prepare, work, job.check)))
            for name, prepare in job.contenders.items()
        }
        return Contest(contenders, budget).run()
