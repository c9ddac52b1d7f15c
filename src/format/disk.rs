//! The file system's part in saving and loading.
//!
//! Saving writes a new file and renames it over the old one, so that a failure leaves the old one
//! whole. In all else it does what opening the path for writing would: it follows links, needs
//! the right to write the file, and keeps the owner and the permissions.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Result;

/// Linux follows no more links than this in one path.
const MOST_LINKS: usize = 40;

/// Makes what `write` writes the contents of the file at `path`.
pub fn replace(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    // This changes nothing, and fails just where writing in place would.
    let old = match File::options().write(true).open(path) {
        Ok(mut file) => {
            let metadata = file.metadata()?;
            if !metadata.is_file() {
                // A pipe or a device must stay what it is.
                return write(&mut file);
            }
            Some(metadata)
        }
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error.into()),
    };
    let path = follow_links(path)?;
    let folder = path.parent().unwrap_or(&path);

    let mut new = create_in(folder, old.as_ref())?;
    write(new.as_file_mut())?;
    sync(new.as_file())?;
    new.persist(&path).map_err(io::Error::from)?;
    // The file is saved. Syncing its folder makes the new name durable sooner, but not every
    // folder that can be written can be opened.
    if let Ok(folder) = File::open(folder) {
        let _ = folder.sync_all();
    }
    Ok(())
}

/// Where the file is or will be. Unlike `fs::canonicalize`, it follows a link to a missing file.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    Ok(path)
}

/// A temporary file with the owner and the permissions of any `old` one.
#[cfg(unix)]
fn create_in(folder: &Path, old: Option<&Metadata>) -> io::Result<NamedTempFile> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};

    let mut options = File::options();
    if old.is_some() {
        // Nobody may open the new file who could not open the old.
        options.mode(0o600);
    }
    let new = create_with(folder, options)?;
    if let Some(old) = old {
        // Only root can give a file away, and some file systems keep neither owners nor modes.
        let _ = fchown(&new, None, Some(old.gid()));
        let _ = fchown(&new, Some(old.uid()), None);
        let _ = new.as_file().set_permissions(old.permissions());
    }
    Ok(new)
}

/// A temporary file, which takes its permissions from its folder.
#[cfg(windows)]
fn create_in(folder: &Path, _: Option<&Metadata>) -> io::Result<NamedTempFile> {
    create_with(folder, File::options())
}

fn create_with(folder: &Path, mut options: fs::OpenOptions) -> io::Result<NamedTempFile> {
    options.write(true).create_new(true);
    tempfile::Builder::new().prefix(".knnrs-").make_in(folder, |path| options.open(path))
}

/// Waits until a file is on the disk, if its file system has a way to tell.
fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error) if cannot_sync(&error) => Ok(()),
        outcome => outcome,
    }
}

fn cannot_sync(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported)
}

/// Fills `buffer` from byte `start` on. Threads may read one file at once.
#[cfg(unix)]
pub fn read_at(file: &File, buffer: &mut [u8], start: usize) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, start as u64)
}

/// Fills `buffer` from byte `start` on. Threads may read one file at once.
#[cfg(windows)]
pub fn read_at(file: &File, buffer: &mut [u8], start: usize) -> io::Result<()> {
    use std::os::windows::fs::FileExt;

    let mut filled = 0;
    while filled < buffer.len() {
        match file.seek_read(&mut buffer[filled..], (start + filled) as u64)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            size => filled += size,
        }
    }
    Ok(())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_cannot_be_synced_is_no_failure() {
        let file = File::options().write(true).open("/dev/null").unwrap();
        assert!(file.sync_all().is_err());
        assert!(sync(&file).is_ok());
    }
}
