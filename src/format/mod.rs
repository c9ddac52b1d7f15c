//! Index files. The manual's page on the file format specifies them.
//!
//! A file holds an index, an attachment that this crate does not read, or both.
//!
//! | Module | Job |
//! |---|---|
//! | `layout` | Turns an index into a manifest and arrays, and checks one that is read |
//! | `container` | Frames those with a header and a checksum |
//! | `disk` | Replaces a file atomically |

mod container;
mod disk;
mod layout;

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use container::{Reader, Writer};

use crate::Result;
use crate::base::error::ensure;
use crate::base::memory::FileBytes;
use crate::base::pool::Run;
use crate::index::Index;
use crate::metric::Callback;

#[cfg(target_endian = "big")]
compile_error!("arrays are stored as they lie in memory, which must be little-endian");

/// What a file holds.
pub struct Contents {
    /// `None` for an estimator that needs no index.
    pub index: Option<Index>,
    /// The rest of an estimator.
    pub attachment: Option<Vec<u8>>,
}

/// Replaces the file at `path`, atomically and durably.
pub fn save(
    path: &Path,
    index: Option<&Index>,
    attachment: Option<&[u8]>,
    run: &Run,
) -> Result<()> {
    let writer = lay_out(index, attachment)?;
    disk::replace(path, |file| writer.write_to(file, run))
}

/// Writes the bytes that [`save`] would.
pub fn write(
    mut sink: impl Write,
    index: Option<&Index>,
    attachment: Option<&[u8]>,
    run: &Run,
) -> Result<()> {
    lay_out(index, attachment)?.write_to(&mut sink, run)
}

fn lay_out<'a>(index: Option<&'a Index>, attachment: Option<&'a [u8]>) -> Result<Writer<'a>> {
    let holds_code = index.is_some_and(|index| index.metric().is_callable());
    ensure!(
        !holds_code,
        "a callable metric cannot be saved in a file, which holds no code; use pickle"
    );
    layout::write(index, attachment)
}

/// Opens a file. With `mapped`, its arrays stay in the file and are shared among processes.
pub fn load(path: &Path, mapped: bool, run: &Run) -> Result<Contents> {
    let reader = if mapped { Reader::map(path, run)? } else { Reader::read_file(path, run)? };
    layout::read(reader, None, run)
}

/// Reads one file's bytes from a stream, and leaves whatever follows them.
pub fn read(mut source: impl Read, run: &Run) -> Result<Contents> {
    layout::read(Reader::read_stream(&mut source, run)?, None, run)
}

/// The bytes of a file, whose number is known before they are written.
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
    pub fn write_to(&self, mut sink: impl Write, run: &Run) -> Result<()> {
        self.0.write_to(&mut sink, run)
    }
}

/// As [`load`], from memory that the index then keeps.
pub fn from_bytes(
    bytes: impl AsRef<[u8]> + Send + Sync + 'static,
    callback: Option<Arc<dyn Callback>>,
    run: &Run,
) -> Result<Contents> {
    let bytes: FileBytes = Arc::new(bytes);
    layout::read(Reader::share(bytes, run)?, callback, run)
}
