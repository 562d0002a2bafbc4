//! The size of the pages that new memory comes in.
//!
//! The allocator asks for huge pages. But the hosts of some virtual machines take those back while they are free,
//! and fetching one again takes milliseconds. A run of modest size is smaller without them, and gains little by them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One need beyond this brings huge pages back.
pub const MOST_IN_SMALL: usize = 256 << 20;

static ARE_KEPT_SMALL: AtomicBool = AtomicBool::new(false);

/// For the whole process, so only a command may ask.
pub fn keep_small() {
    #[cfg(target_os = "linux")]
    if rustix::thread::transparent_huge_pages_are_disabled() == Ok(false) {
        ARE_KEPT_SMALL.store(rustix::thread::disable_transparent_huge_pages(true).is_ok(), Relaxed);
    }
}

/// Undoes `keep_small`.
pub fn allow_huge() {
    if ARE_KEPT_SMALL.swap(false, Relaxed) {
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(false);
    }
}
