//! The size of the pages that new memory comes in.
//!
//! The allocator asks for huge pages. But the hosts of some virtual machines take those back while they are free, and
//! fetching one again takes milliseconds, however little of it is used. So a command keeps to small pages, until it is
//! about to fill whole huge ones.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One need beyond this brings huge pages back.
pub const MOST_IN_SMALL: usize = 256 << 20;
/// So do tables that are written so quickly that small pages would double the time.
pub const MOST_OF_TABLES: usize = 1 << 20;

static ARE_KEPT_SMALL: AtomicBool = AtomicBool::new(false);

/// For the whole process, so only a command may ask.
pub fn keep_small() {
    #[cfg(target_os = "linux")]
    if rustix::thread::transparent_huge_pages_are_disabled() == Ok(false) {
        ARE_KEPT_SMALL.store(rustix::thread::disable_transparent_huge_pages(true).is_ok(), Relaxed);
    }
}

/// Undoes `keep_small`, and tells whether it had to.
pub fn allow_huge() -> bool {
    let were_small = ARE_KEPT_SMALL.swap(false, Relaxed);
    #[cfg(target_os = "linux")]
    if were_small {
        _ = rustix::thread::disable_transparent_huge_pages(false);
    }
    were_small
}

/// Writes one table of so many bytes, in huge pages if it is large, and leaves what follows as it was.
pub fn for_table<T>(bytes: usize, write: impl FnOnce() -> T) -> T {
    let (were_small, table) = (bytes > MOST_OF_TABLES && allow_huge(), write());
    if were_small {
        keep_small();
    }
    table
}
