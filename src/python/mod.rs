//! The extension `knnrs._knnrs`. It reads arguments, releases the GIL, calls the core, and hands
//! the answers to NumPy.
//!
//! | Files | Job |
//! |---|---|
//! | `copies`, `files`, `classes`, `build`, `pickles` | Making indexes, and keeping them |
//! | `queries`, `boxes`, `sums`, `cluster`, `scipy` | The methods that search an index |
//! | `attributes`, `changes`, `auto` | Its other methods |
//! | `nodes`, `trace` | Looking inside a tree |
//! | `matrix`, `moments`, `embedding` | Given distances, and data that comes in parts |
//! | `index` | The class that the methods belong to |
//! | `arguments`, `coordinates`, `sparse`, `filters`, `metrics`, `callable` | Reading arguments |
//! | `arrays`, `input`, `export`, `stream` | Arrays and bytes, in and out |
//! | `call`, `progress`, `threads`, `turns`, `errors`, `capi` | Running a call |
//!
//! Each line uses only the lines below it. The doc comment of anything that Python sees is its
//! docstring, and the long ones are in `doc/`.
#![allow(non_snake_case, reason = "scikit-learn calls the points `X`")]
#![allow(clippy::doc_lazy_continuation, reason = "docstrings are not Markdown")]
#![allow(clippy::too_many_arguments, reason = "the signatures are scikit-learn's")]

mod arguments;
mod arrays;
mod attributes;
mod auto;
mod boxes;
mod build;
mod call;
mod callable;
mod capi;
mod changes;
mod classes;
mod cluster;
mod coordinates;
mod copies;
mod embedding;
mod errors;
mod export;
mod files;
mod filters;
mod index;
mod input;
mod matrix;
mod metrics;
mod moments;
mod nodes;
mod pickles;
mod progress;
mod queries;
mod scipy;
mod sparse;
mod stream;
mod sums;
mod threads;
mod trace;
mod turns;

use pyo3::prelude::*;

/// Any Python object.
type Object<'py> = Bound<'py, PyAny>;

// Nothing here relies on the GIL: every class is frozen, and an index changes by an atomic swap.
#[pymodule(gil_used = false)]
mod _knnrs {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::classes::{BallTree, BruteForce, KDTree, Tree, auto_index};
    #[pymodule_export]
    use super::cluster::{DistanceMatrix, hdbscan_labels};
    #[pymodule_export]
    use super::copies::from_bytes;
    #[pymodule_export]
    use super::embedding::{bounding_norm, embed_points, embed_queries};
    #[pymodule_export]
    use super::files::{load_file, save_file};
    #[pymodule_export]
    use super::index::Index;
    #[pymodule_export]
    use super::matrix::nearest_in_rows;
    #[pymodule_export]
    use super::metrics::{distance, metrics_with_gaps, sparse_metrics};
    #[pymodule_export]
    use super::moments::{fold_moments, params_from_moments};
    #[pymodule_export]
    use super::nodes::{Node, Nodes};
    #[pymodule_export]
    use super::scipy::pair_dict;
    #[pymodule_export]
    use super::threads::{assign_cores, simd_level, thread_count};
    #[pymodule_export]
    use super::trace::Trace;

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        // What is set up once is set up now, so that no fork can catch it half done.
        crate::Level::chosen();
        crate::base::headroom::secure();
        crate::recent_thread_count(None)?;
        super::input::module(module.py())?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("progress_bar", super::progress::bar_maker(module.py())?)
    }
}
