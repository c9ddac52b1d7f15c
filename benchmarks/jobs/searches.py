"""Plain searches, which every engine may enter. `interface` names the class of ours that runs."""

from collections.abc import Callable
from functools import partial

from .. import oracle
from ..engines import PEERS, sklearn_like
from ..engines.interface import Engine
from ..work import OURS, Check, Job, Prepare, Timed, Work

OnEngine = Callable[[Engine, Work], Timed]


def on_engines(prepare: OnEngine) -> dict[str, Prepare]:
    return {name: partial(prepare, engine) for name, engine in PEERS.items()}


def search_job(prepare: OnEngine, check: Check, interface: str) -> Job:
    ours = partial(prepare, partial(sklearn_like.knnrs, interface))
    return Job({OURS: ours} | on_engines(prepare), check)


def build_and_query(engine: Engine, work: Work) -> Timed:
    return lambda: engine(work).knn(work.Q, work.k)


def fit_and_search(interface: str = "NearestNeighbors") -> Job:
    return search_job(build_and_query, oracle.neighbours_agree, interface)


def build(interface: str) -> Job:
    """The one query makes sure that no work was put off."""

    def prepare(engine: Engine, work: Work) -> Timed:
        return lambda: engine(work).knn(work.Q[:1], work.k)

    return search_job(prepare, oracle.first_query_agrees, interface)


def nearest(interface: str) -> Job:
    def prepare(engine: Engine, work: Work) -> Timed:
        return partial(engine(work).knn, work.Q, work.k)

    return search_job(prepare, oracle.neighbours_agree, interface)


def one_at_a_time(interface: str) -> Job:
    def prepare(engine: Engine, work: Work) -> Timed:
        search = engine(work).knn
        queries = list(work.Q[:, None])
        return lambda: [search(query, work.k) for query in queries]

    return search_job(prepare, oracle.neighbours_agree, interface)


def within_radius(interface: str) -> Job:
    def prepare(engine: Engine, work: Work) -> Timed:
        return partial(engine(work).radius, work.Q, work.r)

    return search_job(prepare, oracle.members_agree, interface)


def count(interface: str) -> Job:
    def prepare(engine: Engine, work: Work) -> Timed:
        return partial(engine(work).count, work.Q, work.r)

    return search_job(prepare, oracle.counts_agree, interface)
