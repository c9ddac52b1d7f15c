//! Building and walking trees.
