//! The scan of dense points, and the choice between it and a tree.
