//! The file system's part in saving and loading.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::Result;

/// Writes a new file beside the one at `path`, and renames it over that once it is on the disk.
pub fn replace(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    // A link stays a link, as it does when a file is opened for writing.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let old = fs::metadata(&path).ok();
    if let Some(old) = &old
        && !old.is_file()
    {
        let kind =
            if old.is_dir() { io::ErrorKind::IsADirectory } else { io::ErrorKind::InvalidInput };
        return Err(io::Error::new(kind, "not a regular file").into());
    }
    let mut new = tempfile::Builder::new().prefix(".knnrs-").make_in(folder, |path| {
        let mut options = File::options();
        // Nobody may open the new file who could not open the old.
        #[cfg(unix)]
        if let Some(old) = &old {
            use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
            options.mode(old.permissions().mode());
        }
        options.write(true).create_new(true).open(path)
    })?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    write(new.as_file_mut())?;
    new.as_file().sync_all()?;
    new.persist(&path).map_err(io::Error::from)?;
    #[cfg(unix)]
    File::open(folder)?.sync_all()?;
    Ok(())
}

/// Fills `buffer` from byte `at` on. Threads may read one file at once.
#[cfg(unix)]
pub fn read_at(file: &File, buffer: &mut [u8], at: usize) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, at as u64)
}

#[cfg(windows)]
pub fn read_at(file: &File, buffer: &mut [u8], at: usize) -> io::Result<()> {
    let mut filled = 0;
    while filled < buffer.len() {
        match std::os::windows::fs::FileExt::seek_read(
            file,
            &mut buffer[filled..],
            (at + filled) as u64,
        )? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => filled += read,
        }
    }
    Ok(())
}
