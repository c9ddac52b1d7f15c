//! Index files. The manual's page on the file format specifies them.
//!
//! A file holds an index, an attachment that this crate does not read, or both.

mod container;
mod disk;
mod layout;

use std::path::Path;
use std::sync::Arc;

use container::{Reader, Writer};

use crate::Result;
use crate::base::error::ensure;
use crate::base::pool::Run;
use crate::index::Index;
use crate::metric::{Callback, MetricKind};

#[cfg(target_endian = "big")]
compile_error!("arrays are stored as they lie in memory, which must be little-endian");

/// What a file holds.
#[expect(missing_docs)]
pub struct Contents {
    pub index: Option<Index>,
    pub attachment: Option<Vec<u8>>,
}

/// Replaces the file at `path`, atomically and durably.
pub fn save(
    path: &Path,
    index: Option<&Index>,
    attachment: Option<&[u8]>,
    run: &Run,
) -> Result<()> {
    let callable =
        index.is_some_and(|index| matches!(index.metric().kind(), MetricKind::Callable(_)));
    ensure!(
        !callable,
        "a callable metric cannot be saved in a file, which holds no code; use pickle"
    );
    let writer = layout::write(index, attachment)?;
    disk::replace(path, |file| writer.write_to(file, run))
}

/// Opens a file. With `mapped`, its arrays stay in the file and are shared among processes.
pub fn load(path: &Path, mapped: bool, run: &Run) -> Result<Contents> {
    layout::read(Reader::open(path, mapped, run)?, None, run)
}

/// The bytes of a file, ready to be written anywhere.
pub struct Image<'a>(Writer<'a>);

impl<'a> Image<'a> {
    /// Of an index alone. It may have a callable metric, which [`from_bytes`] must then be given.
    pub fn of(index: &'a Index) -> Result<Self> {
        layout::write(Some(index), None).map(Self)
    }

    /// The number of bytes.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// Writes them all.
    pub fn write_to(&self, mut sink: impl std::io::Write, run: &Run) -> Result<()> {
        self.0.write_to(&mut sink, run)
    }
}

/// As [`load`], from memory that the index then keeps.
pub fn from_bytes(
    bytes: impl AsRef<[u8]> + Send + Sync + 'static,
    callback: Option<Arc<dyn Callback>>,
    run: &Run,
) -> Result<Contents> {
    layout::read(Reader::share(Arc::new(bytes), run)?, callback, run)
}
