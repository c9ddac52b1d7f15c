//! Queries as lists of columns, and the threshold that each sets for a block.

use std::borrow::Cow;

use super::Summary;
use super::block::bit_of;
use super::pack::{count_ones, pack, word_at};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, Scalars};
use crate::base::pool::Run;
use crate::base::simd::ones;
use crate::metric::{BitMetric, Counts, Metric};

/// A batch of queries, packed.
pub struct Queries<'a> {
    packed: Cow<'a, [u8]>,
    dim: usize,
    /// The queries as given, if the metric tells 1 from other values and they have some.
    unpacked: Option<Points<'a>>,
}

impl<'a> Queries<'a> {
    pub fn new(points: Points<'a>, metric: &Metric, kind: BitMetric, run: &Run) -> Result<Self> {
        let dim = metric.dim();
        if let (Scalars::U8(bytes), true) = (points.values, metric.is_packed()) {
            return Ok(Self { packed: Cow::Borrowed(bytes), dim, unpacked: None });
        }
        let packed = pack(points, run)?;
        let unpacked = (!packed.is_binary && !kind.takes_any_value()).then_some(points);
        Ok(Self { packed: Cow::Owned(packed.bytes), dim, unpacked })
    }

    #[inline(always)]
    fn row(&self, query: u32) -> &[u8] {
        let width = self.dim.div_ceil(8);
        &self.packed[query as usize * width..][..width]
    }

    #[inline(always)]
    pub fn count_ones(&self, query: u32) -> u32 {
        count_ones(self.row(query))
    }

    pub fn get(&self, number: u32) -> Result<Query> {
        let row = self.row(number);
        let mut columns = Vec::new();
        memory::reserve(&mut columns, count_ones(row) as usize)?;
        for at in (0..row.len()).step_by(8) {
            columns.extend(ones(word_at(row, at)).map(|bit| (8 * at + bit_of(bit)) as u32));
        }
        let mut unmatched = Vec::new();
        if let Some(points) = self.unpacked {
            let mut point = memory::zeroed(self.dim)?;
            points.read(number as usize, &mut point);
            let others = columns.iter().copied().filter(|&column| point[column as usize] != 1.0);
            unmatched = memory::collect(columns.len(), others)?;
        }
        let threshold = columns.len() as u32 / 2;
        Ok(Query {
            number: number as usize,
            columns,
            unmatched,
            dim: self.dim as u32,
            threshold,
            settled: None,
        })
    }
}

/// One query.
pub struct Query {
    pub number: usize,
    /// The columns in which it is not zero.
    pub columns: Vec<u32>,
    /// Those of them in which it is not 1 either, under the Hamming metric. They differ from every
    /// point. Taking them for ones can only shorten a distance, so the threshold does that.
    pub unmatched: Vec<u32>,
    dim: u32,
    /// The threshold of the last block, which is seldom far from that of the next.
    threshold: u32,
    /// What that was found for.
    settled: Option<Setting>,
}

/// All that a threshold depends on.
#[derive(Clone, Copy, PartialEq)]
struct Setting {
    fewest_ones: u32,
    most_ones: u32,
    limit: f64,
}

impl Query {
    /// The fewest ones that a point of a block must share with the query to be within `limit`.
    /// `None` if no number is enough.
    #[inline(always)]
    pub fn threshold(&mut self, metric: BitMetric, block: Summary, limit: f64) -> Option<u32> {
        let setting = Setting { fewest_ones: block.fewest_ones, most_ones: block.most_ones, limit };
        if self.settled != Some(setting) {
            self.threshold = self.find_threshold(metric, setting);
            self.settled = Some(setting);
        }
        (self.threshold <= block.most_ones.min(self.columns.len() as u32)).then_some(self.threshold)
    }

    fn find_threshold(&self, metric: BitMetric, setting: Setting) -> u32 {
        let Setting { fewest_ones, most_ones, limit } = setting;
        let in_query = self.columns.len() as u32;
        // No distance rises with a further shared one, or falls with a further one in the point
        // alone. Each is one rounded quotient of exact integers, so rounding keeps that order.
        let is_enough = |both: u32| {
            let counts = Counts {
                both: f64::from(both),
                in_query: f64::from(in_query),
                in_point: f64::from(fewest_ones.max(both)),
                dim: f64::from(self.dim),
            };
            metric.distance(counts) <= limit
        };
        let fewest = (in_query + fewest_ones).saturating_sub(self.dim);
        let most = in_query.min(most_ones);
        first_that(is_enough, fewest, most + 1, self.threshold)
    }
}

/// The first number from `low` up to `high` that `passes`, as all after it do, or else `high`.
///
/// The search gallops away from `guess`, so a right guess takes two tests.
#[inline(always)]
fn first_that(passes: impl Fn(u32) -> bool, mut low: u32, mut high: u32, mut guess: u32) -> u32 {
    let mut step = 1_u32;
    while low < high {
        if !(low..high).contains(&guess) {
            guess = low.midpoint(high);
        }
        if passes(guess) {
            high = guess;
            guess = guess.saturating_sub(step);
        } else {
            low = guess + 1;
            guess = guess.saturating_add(step);
        }
        step = step.saturating_mul(2);
    }
    high
}
