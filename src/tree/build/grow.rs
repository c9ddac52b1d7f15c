//! Dividing the points into nodes, on all threads.
//!
//! The top of the tree is divided level by level, until there are several subtrees for each
//! thread. Each of those is then one task, and the pieces are joined at the end.

use std::cmp::Reverse;

use super::partition::{Misplaced, Span};
use super::split::{Divided, Pending, Rule};
use crate::Result;
use crate::base::memory;
use crate::base::points::Float;
use crate::base::simd::dispatch;
use crate::tree::Node;
use crate::tuning::tree::{
    BUILT_COORDINATES_PER_CHECK, FEWEST_COORDINATES_TO_SHARE, SUBTREES_PER_THREAD,
};

/// A part of the tree that one task makes.
enum Piece {
    /// A node near the top. Its children are the piece with this number and the next.
    Top { node: Node, first_child: usize },
    /// All of a subtree, laid out as a tree of its own.
    Subtree(Vec<Node>),
}

/// The points of a piece that is still to be made.
struct Task<'a, T> {
    piece: usize,
    pending: Pending,
    span: Span<'a, T>,
}

/// Moves the points to their slots, and returns the nodes.
pub fn nodes<T: Float>(whole: Span<T>, rule: Rule) -> Result<Vec<Node>> {
    let run = rule.run;
    run.plan(rule.len);
    let largest_subtree = (FEWEST_COORDINATES_TO_SHARE / whole.columns.len())
        .max(rule.len / (SUBTREES_PER_THREAD * run.threads))
        .max(rule.options.leaf_size);

    let mut pieces = vec![Piece::Subtree(Vec::new())];
    let root = Pending { slots: 0..rule.len, depth: 0, copies: false };
    let mut level = vec![Task { piece: 0, pending: root, span: whole }];
    // Subtrees wait until the top is done, so that threads can share them out evenly.
    let mut subtrees = Vec::new();
    while !level.is_empty() {
        subtrees.extend(level.extract_if(.., |task| task.span.len() <= largest_subtree));
        level = divide_level(level, rule, &mut pieces)?;
    }

    subtrees.sort_by_key(|task| Reverse(task.span.len()));
    let grown = run.map(subtrees.into_iter(), |task| Ok((task.piece, subtree(task, rule)?)))?;
    let mut count = pieces.len();
    for (piece, nodes) in grown {
        count += nodes.len() - 1;
        pieces[piece] = Piece::Subtree(nodes);
    }
    let mut nodes = memory::zeroed(count)?;
    join(&pieces, 0, &mut nodes, 0, 1);
    Ok(nodes)
}

/// Makes a node of each task, and returns the tasks of their children.
fn divide_level<'a, T: Float>(
    level: Vec<Task<'a, T>>,
    rule: Rule,
    pieces: &mut Vec<Piece>,
) -> Result<Vec<Task<'a, T>>> {
    let divided = rule.run.map(level.into_iter(), |mut task| {
        let misplaced = &mut Misplaced::new();
        let divided = dispatch!(rule.run.level, simd => {
            rule.divide(simd, &mut task.span, &task.pending, misplaced)
        })?;
        Ok((task, divided))
    })?;
    let mut next_level = Vec::new();
    for (task, Divided { node, children }) in divided {
        let Some([first, second]) = children else { unreachable!("it is larger than a leaf") };
        pieces[task.piece] = Piece::Top { node, first_child: pieces.len() };
        let spans = task.span.around(first.slots.end..second.slots.start)?;
        for (child, span) in [first, second].into_iter().zip(spans) {
            let pending = Pending { slots: 0..span.len(), ..child };
            next_level.push(Task { piece: pieces.len(), pending, span });
            pieces.push(Piece::Subtree(Vec::new()));
        }
    }
    Ok(next_level)
}

/// The nodes of a whole subtree, depth first.
fn subtree<T: Float>(task: Task<T>, rule: Rule) -> Result<Vec<Node>> {
    let Task { mut span, pending: root, .. } = task;
    let mut nodes = vec![Node::default()];
    // Leaves are about two thirds full, and there are two nodes for each.
    memory::reserve(&mut nodes, 3 * span.len() / rule.options.leaf_size)?;
    let mut misplaced = Misplaced::new();
    let mut stack = vec![(0, root)];
    dispatch!(rule.run.level, simd => {
        while let Some((index, pending)) = stack.pop() {
            let divided = rule.divide(simd, &mut span, &pending, &mut misplaced)?;
            nodes[index] = divided.node;
            if let Some([first, second]) = divided.children {
                nodes[index].to_children = (nodes.len() - index) as u32;
                stack.push((nodes.len() + 1, second));
                stack.push((nodes.len(), first));
                memory::reserve(&mut nodes, 2)?;
                nodes.extend([Node::default(); 2]);
            }
            let coordinates = pending.slots.len() * span.columns.len();
            if coordinates > BUILT_COORDINATES_PER_CHECK && rule.run.should_stop() {
                break;
            }
        }
        rule.run.advance(span.len());
        Ok(nodes)
    })
}

/// Puts a piece's root at `index` and all beneath it from `free` on. Returns the next free node.
fn join(pieces: &[Piece], piece: usize, nodes: &mut [Node], index: usize, free: usize) -> usize {
    let to_children = (free - index) as u32;
    match &pieces[piece] {
        Piece::Top { node, first_child } => {
            nodes[index] = Node { to_children, ..*node };
            let next = join(pieces, *first_child, nodes, free, free + 2);
            join(pieces, first_child + 1, nodes, free + 1, next)
        }
        Piece::Subtree(subtree) => {
            let beneath = &subtree[1..];
            let to_children = if beneath.is_empty() { 0 } else { to_children };
            nodes[index] = Node { to_children, ..subtree[0] };
            nodes[free..][..beneath.len()].copy_from_slice(beneath);
            free + beneath.len()
        }
    }
}
