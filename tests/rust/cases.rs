//! Hostile point sets, with a metric and a way to index them.

use std::fmt;
use std::ops::Range;

use knnrs::{Algorithm, Index, IndexOptions, Metric, MetricKind, Points, Run, Split};
use proptest::prelude::*;
use proptest::sample::select;

#[derive(Clone)]
pub struct Case {
    pub points: Vec<f64>,
    pub queries: Vec<f64>,
    pub metric: Metric,
    pub k: usize,
    options: IndexOptions,
    narrow: bool,
}

impl Case {
    pub fn len(&self) -> usize {
        self.points.len() / self.metric.dim()
    }

    pub fn index(&self, rows: Range<usize>, run: &Run) -> Index {
        let dim = self.metric.dim();
        let wide = &self.points[rows.start * dim..rows.end * dim];
        let narrow: Vec<f32> = wide.iter().map(|&value| value as f32).collect();
        let points = if self.narrow { Points::new(&narrow, dim) } else { Points::new(wide, dim) };
        Index::build(points, None, self.metric.clone(), self.options, run).unwrap()
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { points, queries, metric, k, options, narrow } = self;
        let (name, dim) = (metric.kind().name(), metric.dim());
        write!(
            f,
            "{name} in {dim} dimensions, k={k}, {options:?}, f32: {narrow}, {points:?}, {queries:?}"
        )
    }
}

/// Each turns a uniform number from -1 to 1 into a coordinate.
const PATTERNS: [fn(f64) -> f64; 7] = [
    |x| x,
    |x| x.round(),
    |x| (x * 9.0).round() * 0.1,
    |x| 1e9 + x,
    |x| (x * 1.57).tan().powi(3),
    |x| 0.5_f64.powf((x.abs() * 120.0).round()),
    |x| 1.0 + (x * 4.0).round() * f64::EPSILON,
];

fn formulas(dim: usize) -> Vec<MetricKind> {
    use MetricKind::*;
    let weights: Vec<f64> = (0..dim).map(|axis| [1.0, 0.01, 30.0][axis % 3]).collect();
    let banded =
        (0..dim * dim).map(|at| 0.6_f64.powi((at / dim).abs_diff(at % dim) as i32)).collect();
    vec![
        Euclidean,
        Euclidean,
        Euclidean,
        Sqeuclidean,
        Manhattan,
        Chebyshev,
        Cosine,
        Correlation,
        Hamming(Default::default()),
        Jaccard(Default::default()),
        Canberra,
        Braycurtis,
        Minkowski(knnrs::MinkowskiParameters { p: 3.3, w: None }),
        Minkowski(knnrs::MinkowskiParameters { p: 1.0, w: Some(weights.clone()) }),
        Seuclidean(knnrs::SeuclideanParameters { variances: weights }),
        Mahalanobis(knnrs::MahalanobisParameters::new(banded)),
    ]
}

pub fn cases() -> impl Strategy<Value = Case> {
    let rules = [
        (Algorithm::KdTree, Split::Auto),
        (Algorithm::KdTree, Split::Median),
        (Algorithm::BallTree, Split::Auto),
        (Algorithm::BallTree, Split::Pivot),
        (Algorithm::Scan, Split::Auto),
        (Algorithm::Scan, Split::Auto),
    ];
    let blueprints = (select(rules.to_vec()), select(vec![None, None, Some(1), Some(9)])).prop_map(
        |((kind, split), leaf_size)| IndexOptions { split, leaf_size, ..IndexOptions::of(kind) },
    );
    let sizes = (
        prop_oneof![1..70_usize, 70..400_usize],
        1..40_usize,
        select(vec![1, 2, 3, 3, 4, 7, 8, 9, 17, 33]),
    );
    let numbers = sizes.prop_flat_map(|(points, queries, dim)| {
        let uniform = move |count| prop::collection::vec(-1.0..1.0, count * dim).no_shrink();
        (uniform(points), uniform(queries), Just(dim), 0..formulas(dim).len())
    });
    (numbers, select(PATTERNS.to_vec()), select(vec![1, 2, 10, 33, 100]), blueprints, any::<bool>())
        .prop_map(|((points, queries, dim, formula), pattern, k, mut options, narrow)| {
            let metric = Metric::new(formulas(dim).swap_remove(formula), dim).unwrap();
            if !options.algorithm.accepts(metric.kind().family()) {
                options = IndexOptions::of(Algorithm::BallTree);
            }
            let stored = |x| if narrow { f64::from(pattern(x) as f32) } else { pattern(x) };
            Case {
                points: points.into_iter().map(stored).collect(),
                queries: queries.into_iter().map(pattern).collect(),
                metric,
                k,
                options,
                narrow,
            }
        })
}
