//! What can go wrong, in words that name the cause.

/// The result of anything that can be refused.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call was refused or cut short.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An argument has a value that cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A row of an array cannot be used.
    #[error("{argument} {problem} in row {row}{advice}")]
    BadRow {
        /// The name of the array.
        argument: &'static str,
        /// The first bad row.
        row: usize,
        /// What the row holds.
        problem: String,
        /// What to do about it, or nothing.
        advice: &'static str,
    },
    /// No live point has this id.
    #[error("ids holds {0}, which is not in the index")]
    UnknownId(i64),
    /// The system refused an allocation.
    #[error("the job needs {0} more bytes of memory, which cannot be allocated")]
    OutOfMemory(u128),
    /// A file is foreign, damaged or too new.
    #[error("cannot load the file: {0}")]
    BadFile(String),
    /// Reading or writing failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The call was stopped by an error that has already been handed to another of its tasks.
    #[error("the call was stopped")]
    Stopped,
    /// The caller's own code, a metric or a watcher, asked to stop.
    #[error(transparent)]
    Caller(Box<dyn std::error::Error + Send + Sync>),
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)).into());
        }
    };
}
pub(crate) use ensure;
