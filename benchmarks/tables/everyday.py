"""Jobs that people commonly do, against the general search libraries."""

import numpy as np

from ..inputs import (
    clusters,
    gauss,
    holdout,
    itself,
    labelled,
    lidar,
    places,
    real,
    standardised,
    uniform,
)
from ..jobs import estimators, indexes, periodic
from ..jobs.searches import build, count, fit_and_search, nearest, one_at_a_time, within_radius
from ..work import Cell, Work

BALL_TREES = ("ironforest-ball", "sklearn-ball")
SCANS = ("faiss", "sklearnex", "numpy")


def flight_delays() -> Work:
    X = standardised(real("flights", dtype="f8"))
    return holdout(X, 30_000, real("flights", "y", "f8"))


def correlated() -> Work:
    X = gauss(52_000, 8, "f8") @ gauss(8, 8, "f8")
    return holdout(X, 2_000, metric="mahalanobis", metric_params={"VI": np.linalg.inv(np.cov(X.T))})


CELLS = [
    Cell(
        "kd-build-uniform",
        "Build on 2M uniform 3-D points",
        build("KDTree"),
        lambda: itself(uniform(2_000_000, 3)),
        leaders=("quitefastmst", "pykdtree"),
    ),
    Cell(
        "kd-build-lidar",
        "Build on a laser scan of 519k points",
        build("KDTree"),
        lambda: itself(lidar()),
        leaders=("flannrust", "pykdtree"),
    ),
    Cell(
        "kd-icp-k1",
        "Match one depth-camera frame to the next, k=1",
        nearest("KDTree"),
        lambda: Work(real("scan_kinect"), real("scan_kinect", "Q"), k=1),
        leaders=("flannrust", "napf"),
    ),
    Cell(
        "kd-lidar-self-k10",
        "A laser scan of 519k points against itself, k=10",
        nearest("KDTree"),
        lambda: itself(lidar()),
        leaders=("quitefastmst", "napf"),
    ),
    Cell(
        "kd-lidar-k100",
        "50k queries in a laser scan, k=100",
        nearest("KDTree"),
        lambda: holdout(lidar(), 50_000, k=100),
        leaders=("quitefastmst",),
    ),
    Cell(
        "kd-uniform3-k10",
        "300k queries in 1M uniform 3-D points, k=10",
        nearest("KDTree"),
        lambda: holdout(uniform(1_300_000, 3), 300_000),
        leaders=("quitefastmst", "flannrust"),
    ),
    Cell(
        "kd-gauss8-k10",
        "20k queries in 200k normal 8-D points, k=10",
        nearest("KDTree"),
        lambda: holdout(gauss(220_000, 8, "f8"), 20_000),
        leaders=("quitefastmst",),
    ),
    Cell(
        "kd-duplicates-k8",
        "50k queries in RGB pixels full of repeats, k=8",
        nearest("KDTree"),
        lambda: holdout(real("pixels_astronaut", dtype="f4"), 50_000, k=8),
        leaders=("quitefastmst",),
    ),
    Cell(
        "kd-small-oneshot",
        "Build on 2,000 2-D points, then 500 queries, k=5",
        fit_and_search("KDTree"),
        lambda: holdout(uniform(2_500, 2), 500, k=5),
        leaders=("pykdtree", "quitefastmst"),
        floor=1.2,
    ),
    Cell(
        "kd-one-at-a-time",
        "5,000 calls of one 3-D query, k=1",
        one_at_a_time("KDTree"),
        lambda: holdout(uniform(25_000, 3), 5_000, k=1),
        leaders=("flannrust", "napf"),
        floor=1.2,
    ),
    Cell(
        "kd-radius-lidar",
        "100k radius lists in a laser scan",
        within_radius("KDTree"),
        lambda: holdout(lidar(), 100_000, r=0.2),
        leaders=("napf", "flannrust"),
    ),
    Cell(
        "kd-count-chebyshev",
        "Chebyshev radius counts among 100k 2-D points",
        count("KDTree"),
        lambda: itself(gauss(100_000, 2, "f8"), r=0.1, metric="chebyshev"),
        leaders=("sklearn-kd", "scipy"),
    ),
    Cell(
        "ball-build-lidar",
        "Build a ball tree on a laser scan",
        build("BallTree").against(*BALL_TREES),
        lambda: itself(lidar()),
        floor=4,
    ),
    Cell(
        "ball-lidar-k10",
        "50k queries in a ball tree of a laser scan, k=10",
        nearest("BallTree").against(*BALL_TREES),
        lambda: holdout(lidar(), 50_000),
        floor=4,
    ),
    Cell(
        "ball-letter-k5",
        "4,000 queries in a ball tree of 16-D letters, k=5",
        nearest("BallTree").against(*BALL_TREES),
        lambda: labelled("letter", 4_000),
        floor=4,
    ),
    Cell(
        "ball-haversine",
        "Build on 135k places, then 100k queries, k=3",
        fit_and_search("BallTree"),
        lambda: holdout(places(), 100_000, k=3, metric="haversine"),
        leaders=("quitefastmst", "flannrust"),
    ),
    Cell(
        "auto-gauss16",
        "Fit 100k normal 16-D points, then 5,000 queries",
        fit_and_search(),
        lambda: holdout(gauss(105_000, 16), 5_000),
        leaders=SCANS,
    ),
    Cell(
        "auto-gauss128",
        "Fit 100k normal 128-D points, then 5,000 queries",
        fit_and_search(),
        lambda: holdout(gauss(105_000, 128), 5_000),
        leaders=SCANS,
    ),
    Cell(
        "auto-gauss768-cosine",
        "Fit 50k normal 768-D points, then 5,000 cosine queries",
        fit_and_search(),
        lambda: holdout(gauss(55_000, 768), 5_000, metric="cosine"),
        leaders=SCANS,
    ),
    Cell(
        "auto-glove-cosine",
        "Fit 90k word vectors, then 10k cosine queries",
        fit_and_search(),
        lambda: holdout(real("glove50"), 10_000, metric="cosine"),
        leaders=SCANS,
    ),
    Cell(
        "auto-fashion-scaled",
        "Fit 65k standardised images, then 5,000 queries",
        fit_and_search(),
        lambda: holdout(standardised(real("fashion_mnist", dtype="f4")), 5_000),
        leaders=SCANS,
    ),
    Cell(
        "auto-clusters64",
        "Fit 100k 64-D points in tight clusters, then 5,000 queries",
        fit_and_search(),
        lambda: holdout(clusters(105_000, 64), 5_000),
        leaders=SCANS,
    ),
    Cell(
        "auto-manhattan32",
        "Fit 50k 32-D points, then 2,000 Manhattan queries",
        fit_and_search(),
        lambda: holdout(gauss(52_000, 32), 2_000, metric="manhattan"),
        leaders=("sklearnex",),
    ),
    Cell(
        "auto-mahalanobis",
        "Fit 50k 8-D points, then 2,000 Mahalanobis queries",
        fit_and_search(),
        correlated,
        leaders=("quitefastmst", "pykdtree", "sklearnex", "faiss"),
    ),
    Cell(
        "auto-glove-one-at-a-time",
        "200 calls of one cosine query in 100k word vectors",
        one_at_a_time("NearestNeighbors"),
        lambda: holdout(real("glove50"), 200, metric="cosine"),
        leaders=("numpy", "faiss"),
    ),
    Cell(
        "classify-letter",
        "Fit 16k letters and predict 4,000",
        estimators.CLASSIFY,
        lambda: labelled("letter", 4_000),
        leaders=("quitefastmst", "napf", "sklearnex-estimator"),
    ),
    Cell(
        "classify-shuttle",
        "Fit 43.5k sensor rows and predict 14.5k",
        estimators.CLASSIFY,
        lambda: labelled("shuttle", 14_500),
        leaders=("quitefastmst", "pykdtree"),
    ),
    Cell(
        "classify-fashion",
        "Fit 60k images and predict 10k",
        estimators.CLASSIFY,
        lambda: labelled("fashion_mnist", 10_000, "f4"),
        leaders=("sklearnex-estimator", "faiss"),
    ),
    Cell(
        "regress-flights",
        "Fit 297k flights and predict 30k delays",
        estimators.REGRESS,
        flight_delays,
        leaders=("quitefastmst",),
    ),
    Cell(
        "periodic-pairs",
        "All close pairs of 100k points in a periodic box",
        periodic.LIST_PAIRS,
        lambda: itself(uniform(100_000, 3), r=0.04),
        leaders=("vesin",),
        floor=1.5,
    ),
    Cell(
        "sliding-window",
        "50 rounds of add, remove and query on 400k points",
        indexes.SLIDING_WINDOW,
        lambda: holdout(uniform(501_000, 3), 1_000, k=5),
    ),
]
