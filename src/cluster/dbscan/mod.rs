//! DBSCAN, without a list of the close pairs.
//!
//! A *core* point has enough weight within `eps`. Clusters are the connected components of the
//! core points, and any other point within `eps` of one is on its *border*. The work has three
//! steps, and none of them visits every pair:
//!
//! 1. A census counts each point's neighbours until there are enough, and remembers a few.
//! 2. Core points are joined to the ones that they remember. Then, in rounds, each looks for any
//!    core point of another component, and a tree skips the nodes of its own. A point that finds
//!    none never will, so it drops out. The largest component need not look at all.
//! 3. A border point takes the lowest cluster among its neighbours, which it mostly remembers.

mod border;
mod census;
mod directed;
mod threshold;

pub(super) use border::LowestCluster;
pub(super) use census::Census;
use census::Records;
pub(super) use directed::dbscan_of_rows;
use threshold::Threshold;

use super::gather::AnyGatherer;
use super::graph::{Graph, Scope};
use super::union_find::UnionFind;
use super::{NO_CLUSTER, numbered_by_first, passes};
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::pool::Run;
use crate::tuning::cluster::SAMPLED_ROUNDS;

/// What makes a core point.
#[derive(Clone, Copy, Debug)]
pub struct DbscanOptions<'a> {
    /// The radius of a neighbourhood, which includes its rim and its centre.
    pub eps: f64,
    /// The least weight in the neighbourhood of a core point.
    pub min_samples: usize,
    /// The weight of each point, or `None` if all are 1. They may be negative.
    pub weights: Option<&'a [f64]>,
}

impl DbscanOptions<'_> {
    /// Checks the options for `len` points.
    fn threshold(&self, len: usize) -> Result<Threshold> {
        ensure!(self.eps >= 0.0, "eps must be at least 0, not {:?}", self.eps);
        Threshold::new(self.min_samples, self.weights, len)
    }
}

/// What DBSCAN makes of each point.
#[derive(Debug, PartialEq)]
pub struct DbscanLabels {
    /// Clusters are numbered by their first core point. Noise is -1.
    pub labels: Vec<isize>,
    /// 1 for a core point, and 0 for any other.
    pub is_core: Vec<u8>,
}

pub(super) fn dbscan(graph: &dyn Graph, options: DbscanOptions, run: &Run) -> Result<DbscanLabels> {
    let threshold = options.threshold(graph.len())?;
    let mut job = Job::take_census(graph, &threshold, options.eps, run)?;
    let mut clusters = job.connect_cores(run)?;
    job.attach_borders(&mut clusters, run)?;
    let labels = numbered_by_first(&clusters, |point| job.is_core[point] != 0)?;
    Ok(DbscanLabels { labels, is_core: job.is_core })
}

/// One run of DBSCAN, from the census on.
struct Job<'a> {
    graph: &'a dyn Graph,
    /// The largest key within `eps`.
    within: f64,
    records: Records,
    is_core: Vec<u8>,
}

impl<'a> Job<'a> {
    fn take_census(
        graph: &'a dyn Graph,
        threshold: &Threshold,
        eps: f64,
        run: &Run,
    ) -> Result<Self> {
        let within = graph.scale().limit(eps);
        let mut records = Records::new(graph.len())?;
        let census = Census::new(threshold, within, &mut records);
        graph.search(Scope::default(), AnyGatherer::Census(census), run)?;
        let mut is_core = memory::zeroed(graph.len())?;
        passes::update(&mut is_core, run, |point, flag| *flag = records.is_dense(point).into())?;
        Ok(Self { graph, within, records, is_core })
    }

    /// For each core point, the first core point of its cluster. Other points have no cluster.
    fn connect_cores(&mut self, run: &Run) -> Result<Vec<u32>> {
        let len = self.graph.len();
        let sets = UnionFind::new(len)?;
        let mut components = memory::zeroed(len)?;
        // These may yet have a neighbour in another component.
        let mut open = passes::select(&mut self.is_core, run, |_, is_core| *is_core != 0)?;
        self.join_to_witnesses(&open, &sets, run)?;

        // A few links merge most components, and then the other points have little to look at.
        let mut strides = SAMPLED_ROUNDS.into_iter();
        loop {
            passes::update(&mut components, run, |point, component| {
                let is_core = self.is_core[point] != 0;
                *component = if is_core { sets.find(point as u32) } else { NO_CLUSTER };
            })?;
            let resting = passes::commonest_group(&open, &components, len)?;
            let awake = open.iter().filter(|&&point| Some(components[point as usize]) != resting);
            let stride = strides.next().unwrap_or(1);
            let queries = memory::collect(open.len() / stride + 1, awake.step_by(stride).copied())?;
            if queries.is_empty() {
                return Ok(components);
            }

            let any_point = Threshold::of_count(1);
            let census = Census::new(&any_point, self.within, &mut self.records);
            let scope = Scope {
                queries: Some(&queries),
                mask: Some(&self.is_core),
                groups: Some(&components),
            };
            self.graph.search(scope, AnyGatherer::Census(census), run)?;
            self.join_to_witnesses(&queries, &sets, run)?;
            // A record stays dense from the census until a search from its point finds nothing.
            open.retain(|&point| self.records.is_dense(point as usize));
        }
    }

    fn join_to_witnesses(&self, cores: &[u32], sets: &UnionFind, run: &Run) -> Result<()> {
        passes::visit(cores.len(), run, |place| {
            let core = cores[place];
            for &witness in self.records.witnesses(core as usize) {
                if self.is_core[witness as usize] != 0 {
                    sets.union(core, witness);
                }
            }
        })
    }

    /// Gives each point that is not a core point the lowest cluster within `eps`.
    fn attach_borders(&mut self, clusters: &mut [u32], run: &Run) -> Result<()> {
        let of_cores = memory::collect(clusters.len(), clusters.iter().copied())?;
        let unsettled = passes::select(clusters, run, |point, cluster| {
            if self.is_core[point] != 0 {
                return false;
            }
            for &witness in self.records.witnesses(point) {
                *cluster = of_cores[witness as usize].min(*cluster);
            }
            !self.records.is_complete(point)
        })?;
        if unsettled.is_empty() || !self.is_core.contains(&1) {
            return Ok(());
        }
        let lowest = LowestCluster::new(memory::shared(clusters), self.within);
        let scope = Scope { queries: Some(&unsettled), mask: Some(&self.is_core), groups: None };
        self.graph.search(scope, AnyGatherer::LowestCluster(lowest), run)
    }
}
