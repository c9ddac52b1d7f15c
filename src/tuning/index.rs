//! Segments, filters and the kinds of query.
