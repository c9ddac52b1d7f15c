//! Filters that prune.
//!
//! A filter can always be asked point by point. But one that follows a region, such as a mask on
//! half a scan or groups that are objects, then makes each query step over all of that region. So
//! each node is *marked* with how many points it keeps and with the range of their groups. A lane
//! skips a node that keeps nothing, or nothing but its own group, and a count takes a node whole.
//!
//! Marking reads every point, which a few queries may never repay. A small batch therefore starts
//! without marks, and makes them once its walks have cost about as much as they do.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::Forest;
use super::block::{Block, VECTORS};
use super::view::TreeView;
use super::walk::{Visit, Walk};
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::{LANES, Simd, SimdBase, SimdMask, bits, each, i64x8, ones, u32x8};
use crate::metric::Geometry;
use crate::query::Filter;
use crate::tree::BLOCK;
use crate::tree::slot_bits::SlotBits;
use crate::tuning::tree::{MARKED_POINTS_PER_READ_POINT, SLOTS_PER_MARKING_TASK};

/// What a filter says of one tree.
pub struct Marks {
    /// The slots that are live and pass the mask. `None` if all do.
    kept: Option<SlotBits>,
    /// The group of each slot, and padding. Empty if there are no groups.
    groups: Vec<i64>,
    nodes: Vec<Mark>,
}

/// What a filter says of the points beneath one node.
#[derive(Clone, Copy, Default)]
struct Mark {
    /// How many are kept.
    kept: u32,
    /// The range of their groups, if there are groups and any point is kept.
    lowest_group: i64,
    highest_group: i64,
}

impl Mark {
    const NONE_KEPT: Self = Self { kept: 0, lowest_group: i64::MAX, highest_group: i64::MIN };

    fn join(self, other: Self) -> Self {
        Self {
            kept: self.kept + other.kept,
            lowest_group: self.lowest_group.min(other.lowest_group),
            highest_group: self.highest_group.max(other.highest_group),
        }
    }
}

impl Marks {
    /// `kept` has a bit for each position, unless the filter keeps all.
    fn new(tree: &TreeView, filter: &Filter, kept: Option<&[u64]>, run: &Run) -> Result<Self> {
        let rows = &tree.rows[..tree.tree.len()];
        let slots_in = |kept: &[u64]| {
            let is_kept = |position: u32| kept[position as usize / 64] >> (position % 64) & 1 != 0;
            SlotBits::of(rows, |row| is_kept(tree.base + row), run)
        };
        let mut marks =
            Self { kept: kept.map(slots_in).transpose()?, groups: Vec::new(), nodes: Vec::new() };
        if filter.has_groups() {
            marks.groups = tree.by_slot(|position| filter.group_of(position), run)?;
        }
        marks.nodes = tree.tree.summarise(|slots| marks.of_slots(slots), Mark::join, run)?;
        Ok(marks)
    }

    fn of_slots(&self, slots: Range<usize>) -> Mark {
        let mut mark = Mark::NONE_KEPT;
        for block in Block::all_of(slots) {
            let kept = self.kept_of(block);
            mark.kept += kept.count_ones();
            if let Some(groups) = self.groups.get(block.start..) {
                for &group in ones(kept).filter_map(|place| groups.get(place)) {
                    mark.lowest_group = mark.lowest_group.min(group);
                    mark.highest_group = mark.highest_group.max(group);
                }
            }
        }
        mark
    }

    /// The slots of a block that are kept.
    #[inline(always)]
    pub fn kept_of(&self, block: Block) -> u32 {
        block.present & self.kept.as_ref().map_or(u32::MAX, |kept| kept.block(block.start))
    }

    /// How many points the node at `index` keeps.
    #[inline(always)]
    pub fn kept_beneath(&self, index: usize) -> usize {
        self.nodes[index].kept as usize
    }

    /// The lanes that may be given some point of the node at `index`, by the group of each.
    #[inline(always)]
    pub fn lanes_wanting<S: Simd>(&self, index: usize, groups: i64x8<S>) -> u8 {
        let mark = self.nodes[index];
        if mark.kept == 0 {
            return 0;
        }
        let has_sole_group = mark.lowest_group == mark.highest_group;
        if has_sole_group { !bits(groups.simd_eq(mark.lowest_group)) } else { u8::MAX }
    }
}

impl TreeView<'_> {
    /// A value for the position in each slot, and padding.
    pub fn by_slot<V: memory::Plain>(
        &self,
        value_at: impl Fn(u32) -> V + Sync,
        run: &Run,
    ) -> Result<Vec<V>> {
        let rows = &self.rows[..self.tree.len()];
        let mut values = memory::zeroed(rows.len() + BLOCK)?;
        let step = SLOTS_PER_MARKING_TASK;
        run.for_each(values.chunks_mut(step).zip(rows.chunks(step)), |(values, rows)| {
            for (value, row) in values.iter_mut().zip(rows) {
                *value = value_at(self.base + row);
            }
            Ok(())
        })?;
        Ok(values)
    }
}

impl Forest<'_> {
    /// The number of points, tombstones included.
    pub(super) fn positions(&self) -> usize {
        self.trees.iter().map(|tree| tree.tree.len()).sum()
    }

    /// Notes that walks have read, or are sure to read, this many more `points`. If that has come
    /// to outweigh marking, it marks the trees.
    pub(super) fn mark_if_repaid(&self, points: usize, run: &Run) -> Result<()> {
        if self.filter.keeps_all() && !self.filter.has_groups() {
            return Ok(());
        }
        let positions = self.positions();
        let cost = positions.div_ceil(MARKED_POINTS_PER_READ_POINT);
        let before = self.points_read.fetch_add(points.min(cost), Relaxed);
        // Just one thread takes the count past the cost. The others go on without marks meanwhile.
        if before < cost && before + points.min(cost) >= cost {
            let drops_points = !self.filter.keeps_all();
            let kept = drops_points.then(|| self.filter.kept_bits(positions)).transpose()?;
            for tree in self.trees {
                let marks = Marks::new(tree, &self.filter, kept.as_deref(), run)?;
                tree.marks.get_or_init(|| marks);
            }
        }
        Ok(())
    }
}

impl<S: Simd, G: Geometry> Walk<'_, S, G> {
    /// The blocks of `slots`, less any points that marks show to be dropped.
    #[inline(always)]
    pub fn blocks(self, slots: Range<usize>) -> impl Iterator<Item = Block> {
        let marks = self.tree.marks.get();
        let kept = move |block: Block| match marks {
            Some(marks) => Block { present: marks.kept_of(block), ..block },
            None => block,
        };
        Block::all_of(slots).map(kept).filter(|block| block.present != 0)
    }

    /// The `wanted` slots of a block that one lane may be given.
    #[inline(always)]
    pub fn allowed_slots(self, block: Block, lane: usize, wanted: u32) -> u32 {
        let Self { simd, packet, tree, .. } = self;
        let positions = tree.positions(simd, block);
        let Some(marks) = tree.marks.get() else {
            let query = packet.queries[lane] as usize;
            let wanted = wanted.to_le_bytes();
            let filter = &packet.forest.filter;
            return u32::from_le_bytes(
                each!(VECTORS, i => filter.of_points(query, positions[i], wanted[i])),
            );
        };
        let own = each!(VECTORS, i => positions[i].simd_eq(packet.own[lane]).to_bitmask() as u8);
        let mut allowed = wanted & marks.kept_of(block) & !u32::from_le_bytes(own);
        if !marks.groups.is_empty() {
            let groups = &marks.groups[block.start..][..BLOCK];
            let groups =
                each!(VECTORS, i => i64x8::from_slice(simd, &groups[i * LANES..][..LANES]));
            let alike = each!(VECTORS, i => bits(groups[i].simd_eq(packet.groups[lane])));
            allowed &= !u32::from_le_bytes(alike);
        }
        allowed
    }

    /// The `wanted` lanes that may be given the point in `slot`.
    #[inline(always)]
    pub fn allowed_lanes(self, slot: usize, wanted: u8) -> u8 {
        let Self { simd, packet, tree, .. } = self;
        let position = tree.position(slot);
        let Some(marks) = tree.marks.get() else {
            let queries = u32x8::load_array(simd, packet.queries);
            return packet.forest.filter.of_queries(queries, position, wanted);
        };
        if marks.kept_of(Block { start: slot, present: 1 }) == 0 {
            return 0;
        }
        let own = packet.own.simd_eq(position).to_bitmask() as u8;
        let alike = marks.groups.get(slot).map_or(0, |&group| bits(packet.groups.simd_eq(group)));
        wanted & !own & !alike
    }

    /// How many points of a node one lane may be given, if that is known without a look at them.
    #[inline(always)]
    pub fn allowed_count(self, visit: Visit<S>, lane: usize) -> Option<usize> {
        let filter = &self.packet.forest.filter;
        // A query that leaves itself out has a key of 0 to the nodes above its own point.
        if self.packet.own[lane] != u32::MAX && visit.keys[lane] <= 0.0 {
            return None;
        }
        let Some(marks) = self.tree.marks.get() else {
            let allows_all = filter.keeps_all() && !filter.has_groups();
            return allows_all.then(|| self.tree.nodes[visit.index].slots().len());
        };
        let mark = marks.nodes[visit.index];
        let groups = mark.lowest_group..=mark.highest_group;
        (!groups.contains(&self.packet.groups[lane])).then_some(mark.kept as usize)
    }
}
