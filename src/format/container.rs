//! The container of a file: a header, a manifest in JSON, aligned arrays, and a checksum.
//!
//! Arrays are stored as they lie in memory, so a loaded index uses them in place. The checksum is
//! a CRC-32, whose sums over pieces can be combined, so threads read and check a file together.

use std::fs::File;
use std::io::{self, Read, Write};
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use crc32fast::Hasher;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::disk;
use crate::base::error::ensure;
use crate::base::memory::{self, Aligned, Buffer, FileBytes, Plain};
use crate::base::pool::Run;
use crate::tuning::calls::FILE_PIECE;
use crate::{Error, Result};

const MAGIC: [u8; 8] = *b"\x89KNNRS\r\n";
/// The version that is written. All earlier ones are read too.
const VERSION: u32 = 2;
/// Each array starts at a multiple of this many bytes.
const ALIGNMENT: usize = 64;
const HEADER_SIZE: usize = size_of::<Header>();
const CHECKSUM_SIZE: usize = size_of::<u32>();
/// The CRC-32 of any bytes that end with their own CRC-32.
const CHECKSUM_RESIDUE: u32 = 0x2144_DF1C;

/// Returns [`Error::BadFile`] unless the condition holds.
macro_rules! verify {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::BadFile(format!($($message)+)));
        }
    };
}
pub(super) use verify;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: u32,
    manifest_size: u32,
    file_size: u64,
}

impl Header {
    /// Reads the header from the first bytes of a file, if it is one that this release opens.
    fn parse(start: &[u8]) -> Result<Self> {
        verify!(start.starts_with(&MAGIC), "it is not a knnrs file");
        let Ok((header, _)) = Self::read_from_prefix(start) else {
            return Err(Error::BadFile(format!("it is truncated, with {} bytes", start.len())));
        };
        let version = header.version;
        verify!(
            (1..=VERSION).contains(&version),
            "it has format version {version}, and this release reads up to version {VERSION}; \
             a newer knnrs may open it"
        );
        verify!(header.file_size >= (HEADER_SIZE + CHECKSUM_SIZE) as u64, "it has been altered");
        Ok(header)
    }

    fn read(source: impl Read) -> Result<Self> {
        let mut start = Vec::with_capacity(HEADER_SIZE);
        source.take(HEADER_SIZE as u64).read_to_end(&mut start)?;
        Self::parse(&start)
    }

    /// Compares it with the true size of the file.
    fn check_size(&self, size: u64) -> Result<()> {
        let stated = self.file_size;
        verify!(
            size == stated,
            "it is truncated or altered, with {size} bytes where its header says {stated}"
        );
        Ok(())
    }
}

/// The parts of a file that is about to be written.
pub struct Writer<'a> {
    manifest: Vec<u8>,
    arrays: Vec<&'a [u8]>,
}

impl<'a> Writer<'a> {
    pub fn new(manifest: &impl Serialize, arrays: Vec<&'a [u8]>) -> Result<Self> {
        let manifest = serde_json::to_vec(manifest).map_err(io::Error::from)?;
        ensure!(
            u32::try_from(manifest.len()).is_ok(),
            "the metric's parameters are too large to save"
        );
        Ok(Self { manifest, arrays })
    }

    /// The size of the file.
    pub fn size(&self) -> usize {
        let mut end = HEADER_SIZE + self.manifest.len();
        for array in &self.arrays {
            end = end.next_multiple_of(ALIGNMENT) + array.len();
        }
        end + CHECKSUM_SIZE
    }

    pub fn write_to(&self, sink: &mut dyn Write, run: &Run) -> Result<()> {
        let header = Header {
            magic: MAGIC,
            version: VERSION,
            manifest_size: self.manifest.len() as u32,
            file_size: self.size() as u64,
        };
        let mut pieces = vec![header.as_bytes(), &self.manifest];
        let mut end = HEADER_SIZE + self.manifest.len();
        for array in &self.arrays {
            let padding = end.next_multiple_of(ALIGNMENT) - end;
            pieces.push(&[0; ALIGNMENT][..padding]);
            pieces.extend(array.chunks(FILE_PIECE));
            end += padding + array.len();
        }
        let mut checksum = Hasher::new();
        for piece in pieces {
            run.check()?;
            checksum.update(piece);
            sink.write_all(piece)?;
        }
        Ok(sink.write_all(&checksum.finalize().to_le_bytes())?)
    }
}

/// Hands out the parts of a file whose header and checksum are right.
pub struct Reader {
    file: FileBytes,
    version: u32,
    manifest_size: usize,
    /// Where the last part that was handed out ended.
    end: usize,
}

impl Reader {
    /// Maps a file into memory.
    pub fn map(path: &Path, run: &Run) -> Result<Self> {
        let (file, _) = open(path)?;
        Self::share(Arc::new(memory::map(&file)?), run)
    }

    /// Copies a file into memory.
    pub fn read_file(path: &Path, run: &Run) -> Result<Self> {
        let (file, header) = open(path)?;
        Self::copy(&header, &|piece, start| disk::read_at(&file, piece, start), run)
    }

    /// Keeps `file` and uses it in place, if it is aligned.
    pub fn share(file: FileBytes, run: &Run) -> Result<Self> {
        let bytes = (*file).as_ref();
        let header = Header::parse(bytes)?;
        header.check_size(bytes.len() as u64)?;
        if !bytes.as_ptr().cast::<u64>().is_aligned() {
            let read = |piece: &mut [u8], start: usize| (&bytes[start..]).read_exact(piece);
            return Self::copy(&header, &read, run);
        }
        let sums = run.map(bytes.chunks(FILE_PIECE), |piece| Ok(checksum_of(piece)))?;
        Self::checked(file, &header, &sums)
    }

    /// Copies as many bytes from a stream as their header says that the file has.
    pub fn read_stream(source: &mut dyn Read, run: &Run) -> Result<Self> {
        let header = Header::read(&mut *source)?;
        let mut source = header.as_bytes().chain(source).take(header.file_size);
        let mut bytes = match Aligned::zeroed(header.file_size as usize) {
            Ok(bytes) => bytes,
            Err(out_of_memory) => {
                // The header is more likely to be wrong the more memory it asks for.
                header.check_size(skip_to_end(&mut source, run)?)?;
                return Err(out_of_memory);
            }
        };
        for piece in bytes.as_mut().chunks_mut(FILE_PIECE) {
            run.check()?;
            if let Err(error) = source.read_exact(piece) {
                if error.kind() == io::ErrorKind::UnexpectedEof {
                    header.check_size(header.file_size - source.limit())?;
                }
                return Err(error.into());
            }
        }
        Self::share(Arc::new(bytes), run)
    }

    /// Copies the file a piece at a time, by `read(piece, start)`.
    fn copy(
        header: &Header,
        read: &(dyn Fn(&mut [u8], usize) -> io::Result<()> + Sync),
        run: &Run,
    ) -> Result<Self> {
        let mut bytes = Aligned::zeroed(header.file_size as usize)?;
        let pieces = bytes.as_mut().chunks_mut(FILE_PIECE).enumerate();
        let sums = run.map(pieces, |(number, piece)| {
            read(piece, number * FILE_PIECE)?;
            Ok(checksum_of(piece))
        })?;
        Self::checked(Arc::new(bytes), header, &sums)
    }

    /// Accepts a file if the checksums of its pieces add up.
    fn checked(file: FileBytes, header: &Header, sums: &[Hasher]) -> Result<Self> {
        let mut checksum = Hasher::new();
        for sum in sums {
            checksum.combine(sum);
        }
        verify!(
            checksum.finalize() == CHECKSUM_RESIDUE,
            "it has been altered, since its checksum does not match"
        );
        let manifest_size = header.manifest_size as usize;
        Ok(Self { file, version: header.version, manifest_size, end: HEADER_SIZE + manifest_size })
    }

    fn bytes(&self) -> &[u8] {
        (*self.file).as_ref()
    }

    pub fn version(&self) -> u32 {
        self.version
    }

    pub fn manifest<M: DeserializeOwned>(&self) -> Result<M> {
        let place = HEADER_SIZE..HEADER_SIZE + self.manifest_size;
        serde_json::from_slice(self.bytes().get(place).unwrap_or_default())
            .map_err(|error| Error::BadFile(format!("its manifest is malformed: {error}")))
    }

    /// The next array, which holds `count` times `width` values.
    pub fn array<T: Plain>(&mut self, count: usize, width: usize) -> Result<Buffer<T>> {
        let start = self.end.next_multiple_of(ALIGNMENT);
        let size = count.saturating_mul(width).saturating_mul(size_of::<T>());
        self.end = start.saturating_add(size);
        verify!(
            self.end <= self.bytes().len() - CHECKSUM_SIZE,
            "its arrays are shorter than its manifest says"
        );
        Ok(Buffer::InFile(self.file.clone(), start..self.end, PhantomData))
    }

    /// Checks that no array is left.
    pub fn finish(self) -> Result<()> {
        verify!(
            self.end + CHECKSUM_SIZE == self.bytes().len(),
            "its arrays are longer than its manifest says"
        );
        Ok(())
    }
}

/// Opens a file whose header is right.
fn open(path: &Path) -> Result<(File, Header)> {
    let file = File::open(path)?;
    let header = Header::read(&file)?;
    header.check_size(file.metadata()?.len())?;
    Ok((file, header))
}

/// Returns how many bytes were left in a stream.
fn skip_to_end(source: &mut dyn Read, run: &Run) -> Result<u64> {
    let mut piece = memory::zeroed(FILE_PIECE)?;
    let mut skipped = 0;
    loop {
        run.check()?;
        match source.read(&mut piece)? {
            0 => return Ok(skipped),
            size => skipped += size as u64,
        }
    }
}

fn checksum_of(piece: &[u8]) -> Hasher {
    let mut checksum = Hasher::new();
    checksum.update(piece);
    checksum
}
