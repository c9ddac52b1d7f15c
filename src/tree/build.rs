//! Building a tree: the top level by level, then whole subtrees, all in parallel.

use super::partition::{Misplaced, Part};
use super::split::{Pending, Rule};
use super::{Node, Shape, Split, Tree, fit, stride};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Float, Inspect, Points, typed};
use crate::base::pool::Run;
use crate::base::simd::dispatch;
use crate::metric::Metric;

/// A node near the top of the tree, or a whole subtree.
enum Piece {
    /// Its children are this piece of the list and the next.
    Fork(Node, usize),
    /// Laid out as a tree of its own.
    Subtree(Vec<Node>),
}

impl Tree {
    /// Builds a tree on `points`, which `inspect` sees first, in the coordinates that are searched.
    ///
    /// `given` holds the same rows as the caller gave them, where those differ or are needed.
    pub fn build(
        (points, inspect): (Points, Inspect),
        given: Option<Points>,
        metric: &Metric,
        (shape, split, leaf_size): (Shape, Split, usize),
        run: &Run,
    ) -> Result<Self> {
        let (len, dim) = (points.len(), points.dim);
        let mut rows = memory::zeroed(stride(len))?;
        typed!(points.values, values => {
            let mut columns = memory::zeroed(dim * rows.len())?;
            transpose(values, points.rows_per_task(), whole(&mut columns, &mut rows, len), inspect, run)?;
            let mut nodes = grow(whole(&mut columns, &mut rows, len), Rule { split, leaf_size, len }, run)?;
            if let Some(given) = given {
                confirm_copies(&mut nodes, &rows, given);
            }
            let by_axis: Vec<_> = columns.chunks_exact(rows.len()).collect();
            let regions = fit::regions(shape, &nodes, (&by_axis, &rows), (metric, given), run)?.into();
            Ok(Self { shape, dim, nodes: nodes.into(), regions, rows: rows.into(), columns: Float::store(columns.into()), slots: None.into() })
        })
    }
}

fn whole<'a, T>(columns: &'a mut [T], rows: &'a mut [u32], len: usize) -> Part<'a, T> {
    let columns = columns.chunks_exact_mut(rows.len()).map(|column| &mut column[..len]).collect();
    Part { columns, rows: &mut rows[..len], first: 0 }
}

/// Fills the slots with the points in their given order.
fn transpose<T: Float>(
    values: &[T],
    step: usize,
    mut rest: Part<T>,
    inspect: Inspect,
    run: &Run,
) -> Result<()> {
    let (dim, step, mut parts) = (rest.columns.len(), step.max(64), Vec::new());
    while rest.rows.len() > step {
        let [part, after] = rest.split(step, step);
        parts.push(part);
        rest = after;
    }
    parts.push(rest);
    run.for_each(parts.into_iter(), |mut part| {
        let rows = part.first..part.first + part.rows.len();
        let values = &values[rows.start * dim..rows.end * dim];
        inspect(rows.clone())?;
        part.rows.iter_mut().zip(rows).for_each(|(slot, row)| *slot = row as u32);
        for (axis, column) in part.columns.iter_mut().enumerate() {
            column
                .iter_mut()
                .zip(values.chunks_exact(dim))
                .for_each(|(slot, point)| *slot = point[axis]);
        }
        Ok(())
    })
}

/// Arranges the slots and returns the nodes, which do not depend on the number of threads.
fn grow<T: Float>(part: Part<T>, rule: Rule, run: &Run) -> Result<Vec<Node>> {
    let smallest_fork =
        (24_000 / part.columns.len()).max(rule.len / (8 * run.threads)).max(rule.leaf_size);
    run.plan(rule.len);
    let mut pieces = Vec::new();
    let mut level = vec![(Pending { slots: 0..rule.len, depth: 0, copies: false }, part)];
    // Subtrees wait until the forks are done, so that threads can share them out evenly.
    let mut subtrees = Vec::new();
    while !level.is_empty() {
        let mut forks = Vec::new();
        for (pending, part) in level.drain(..) {
            let list = if pending.slots.len() > smallest_fork { &mut forks } else { &mut subtrees };
            list.push((pieces.len(), pending, part));
            pieces.push(Piece::Subtree(Vec::new()));
        }
        let divided = run.map(forks.into_iter(), |(piece, pending, mut part)| {
            let tools = (&mut Misplaced::new(), run);
            Ok((
                piece,
                dispatch!(run.level, simd => rule.divide(simd, &mut part, &pending, tools)),
                part,
            ))
        })?;
        for (piece, (node, children), part) in divided {
            let Some([first, second]) = children else {
                unreachable!("a fork is larger than a leaf")
            };
            pieces[piece] = Piece::Fork(node, pieces.len() + level.len());
            let parts = part.split(first.slots.end, second.slots.start);
            let from_start =
                |pending: Pending| Pending { slots: 0..pending.slots.len(), ..pending };
            level.extend([first, second].map(from_start).into_iter().zip(parts));
        }
    }
    subtrees.sort_by_key(|(_, pending, _)| std::cmp::Reverse(pending.slots.len()));
    let grown = run.map(subtrees.into_iter(), |(piece, pending, part)| {
        Ok((piece, subtree(part, pending, rule, run)?))
    })?;
    let mut count = pieces.len();
    for (piece, nodes) in grown {
        count += nodes.len() - 1;
        pieces[piece] = Piece::Subtree(nodes);
    }
    let mut nodes = memory::zeroed(count)?;
    assemble(&pieces, 0, &mut nodes, 0, 1);
    Ok(nodes)
}

fn subtree<T: Float>(mut part: Part<T>, root: Pending, rule: Rule, run: &Run) -> Result<Vec<Node>> {
    let (mut nodes, mut misplaced) = (vec![Node::default()], Misplaced::new());
    memory::reserve(&mut nodes, 3 * root.slots.len() / rule.leaf_size)?;
    let mut stack = vec![(0, root)];
    dispatch!(run.level, simd => {
        while let Some((index, pending)) = stack.pop() {
            let (mut node, children) = rule.divide(simd, &mut part, &pending, (&mut misplaced, run));
            if let Some([first, second]) = children {
                node.to_children = (nodes.len() - index) as u32;
                stack.extend([(nodes.len() + 1, second), (nodes.len(), first)]);
                memory::reserve(&mut nodes, 2)?;
                nodes.extend([Node::default(); 2]);
            }
            nodes[index] = node;
            if pending.slots.len() * part.columns.len() > 1 << 14 && run.should_stop() {
                break;
            }
        }
        run.advance(part.rows.len());
        Ok(nodes)
    })
}

/// Puts a piece's root at `index` and all beneath it from `free` on. Returns the next free node.
fn assemble(
    pieces: &[Piece],
    piece: usize,
    nodes: &mut [Node],
    index: usize,
    free: usize,
) -> usize {
    let to_children = (free - index) as u32;
    match &pieces[piece] {
        Piece::Fork(node, first) => {
            nodes[index] = Node { to_children, ..*node };
            let next = assemble(pieces, *first, nodes, free, free + 2);
            assemble(pieces, first + 1, nodes, free + 1, next)
        }
        Piece::Subtree(subtree) => {
            nodes[index] =
                Node { to_children: if subtree.len() > 1 { to_children } else { 0 }, ..subtree[0] };
            nodes[free..][..subtree.len() - 1].copy_from_slice(&subtree[1..]);
            free + subtree.len() - 1
        }
    }
}

/// Different points can have the same embedding, and then they are no copies.
fn confirm_copies(nodes: &mut [Node], rows: &[u32], given: Points) {
    let mut confirmed = 0..0;
    for node in nodes.iter_mut().filter(|node| node.copies != 0) {
        let (slots, rows) = (node.slots(), &rows[node.slots()]);
        if confirmed.contains(&slots.start) && slots.end <= confirmed.end {
            continue;
        }
        if rows.iter().all(|&row| given.rows_equal(row as usize, rows[0] as usize)) {
            confirmed = slots;
        } else {
            node.copies = 0;
        }
    }
}
