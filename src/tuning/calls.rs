//! Calls from Python, threads and files.
