//! Hostile point sets, with a metric and a way to store and index them.

use std::fmt;
use std::ops::Range;

use half::{bf16, f16};
use knnrs::{
    Algorithm, BitParameters, Index, IndexOptions, MahalanobisParameters, Metric, MetricKind,
    MinkowskiParameters, Run, Scalar, ScalarType, SeuclideanParameters, SparseRows, Split, Store,
};
use proptest::prelude::*;
use proptest::sample::select;

#[derive(Clone)]
pub struct Case {
    /// They are values of `scalar_type`.
    pub points: Vec<f64>,
    pub queries: Vec<f64>,
    pub metric: Metric,
    pub k: usize,
    options: IndexOptions,
    scalar_type: ScalarType,
    is_sparse: bool,
}

impl Case {
    pub fn len(&self) -> usize {
        self.points.len() / self.metric.dim()
    }

    pub fn index(&self, rows: Range<usize>, run: &Run) -> Index {
        let dim = self.metric.dim();
        let store = rounded(&self.points[rows.start * dim..rows.end * dim], self.scalar_type).store;
        let points = store.points(dim);
        let sparse = self.is_sparse.then(|| SparseRows::from_dense(points, run).unwrap());
        let points = sparse.as_ref().map_or(points.into(), knnrs::PointSet::Sparse);
        Index::build(points, None, self.metric.clone(), self.options, run).unwrap()
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { points, queries, metric, k, options, scalar_type, is_sparse } = self;
        write!(f, "{} in {} dimensions, k={k}, {options:?}, ", metric.name(), metric.dim())?;
        write!(f, "{scalar_type:?}, sparse: {is_sparse}, {points:?}, {queries:?}")
    }
}

/// The same values twice.
struct Rounded {
    store: Store,
    widened: Vec<f64>,
}

fn rounded(values: &[f64], scalar_type: ScalarType) -> Rounded {
    fn to<T: Scalar>(values: &[f64], largest: f64) -> Rounded {
        let typed: Vec<T> =
            values.iter().map(|x| T::round_from(x.clamp(-largest, largest))).collect();
        let widened = typed.iter().map(|value| value.widened()).collect();
        Rounded { store: T::store(typed.into()), widened }
    }
    match scalar_type {
        ScalarType::F64 => to::<f64>(values, f64::MAX),
        ScalarType::F32 => to::<f32>(values, f64::MAX),
        ScalarType::F16 => to::<f16>(values, f16::MAX.into()),
        ScalarType::Bf16 => to::<bf16>(values, f64::MAX),
        ScalarType::I8 => to::<i8>(values, f64::MAX),
        ScalarType::U8 => to::<u8>(values, f64::MAX),
    }
}

/// Each turns a uniform number from -1 to 1 into a coordinate.
const PATTERNS: [fn(f64) -> f64; 9] = [
    |x| x,
    |x| x * 300.0,
    |x| x.round(),
    |x| x.abs().round(),
    |x| (x * 9.0).round() * 0.1,
    |x| 1e9 + x,
    |x| (x * 1.57).tan().powi(3),
    |x| 0.5_f64.powf((x.abs() * 120.0).round()),
    |x| 1.0 + (x * 4.0).round() * f64::EPSILON,
];

/// A metric of each family and of each way to search, for points of `dim` coordinates.
pub fn metric_kinds(dim: usize) -> Vec<MetricKind> {
    use MetricKind::*;
    let weights: Vec<f64> = (0..dim).map(|axis| [1.0, 0.01, 30.0][axis % 3]).collect();
    let band = |at: usize| [2.0, 0.6, 0.3].get((at / dim).abs_diff(at % dim)).map_or(0.0, |&x| x);
    vec![
        Euclidean,
        Sqeuclidean,
        Manhattan,
        Chebyshev,
        Cosine,
        Correlation,
        InnerProduct,
        Hamming(BitParameters::default()),
        Jaccard(BitParameters::default()),
        Canberra,
        Braycurtis,
        Minkowski(MinkowskiParameters { p: 3.3, w: None }),
        Minkowski(MinkowskiParameters { p: 1.0, w: Some(weights.clone()) }),
        Seuclidean(SeuclideanParameters { variances: weights }),
        Mahalanobis(MahalanobisParameters::new((0..dim * dim).map(band).collect())),
    ]
}

fn any_options() -> impl Strategy<Value = IndexOptions> {
    let of = |algorithm, split| IndexOptions { split, ..IndexOptions::of(algorithm) };
    let rules = vec![
        of(Algorithm::KdTree, Split::Auto),
        of(Algorithm::KdTree, Split::Median),
        of(Algorithm::BallTree, Split::Auto),
        of(Algorithm::BallTree, Split::Pivot),
        of(Algorithm::Scan, Split::Auto),
        of(Algorithm::Scan, Split::Auto),
        of(Algorithm::Scan, Split::Auto),
    ];
    (select(rules), select(vec![None, None, Some(1), Some(9)]))
        .prop_map(|(options, leaf_size)| IndexOptions { leaf_size, ..options })
}

fn any_scalar_type() -> impl Strategy<Value = ScalarType> {
    use ScalarType::*;
    select(vec![F64, F64, F64, F32, F32, F32, F16, Bf16, I8, U8])
}

fn uniform(len: usize) -> impl Strategy<Value = Vec<f64>> {
    prop::collection::vec(-1.0..1.0, len).no_shrink()
}

prop_compose! {
    pub fn cases()(
        len in prop_oneof![1..70_usize, 70..400_usize],
        queries in 1..40_usize,
        dim in select(vec![1, 2, 3, 3, 4, 7, 8, 9, 17, 33]),
    )(
        points in uniform(len * dim),
        queries in uniform(queries * dim),
        dim in Just(dim),
        // The first metric is the Euclidean, which has the most paths.
        metric in prop_oneof![1 => Just(0), 7 => 0..metric_kinds(dim).len()],
        pattern in select(PATTERNS.to_vec()),
        k in select(vec![1, 2, 10, 33, 100]),
        mut options in any_options(),
        scalar_type in any_scalar_type(),
        may_be_sparse in prop::bool::weighted(0.3),
    ) -> Case {
        let metric = Metric::new(metric_kinds(dim).swap_remove(metric), dim).unwrap();
        if !options.algorithm.accepts(metric.family()) {
            options = IndexOptions::of(Algorithm::BallTree);
        }
        let points: Vec<f64> = points.into_iter().map(pattern).collect();
        Case {
            points: rounded(&points, scalar_type).widened,
            queries: queries.into_iter().map(pattern).collect(),
            is_sparse: may_be_sparse && options.algorithm == Algorithm::Scan && metric.sparse().is_some(),
            metric,
            k,
            options,
            scalar_type,
        }
    }
}
