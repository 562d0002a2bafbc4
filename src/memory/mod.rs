//! The memory that a command may use. Whatever is about to make something large asks here first.

pub mod pages;

use std::sync::OnceLock;

use bytesize::ByteSize;
use sysinfo::{MemoryRefreshKind, System};

use crate::fault::{Fault, Result};

/// No machine's budget is smaller, so a need below it does not ask the system for anything.
pub const LEAST: usize = 32 << 20;

static BUDGET: OnceLock<usize> = OnceLock::new();

/// Has effect only before the budget is first used.
pub fn set_budget(bytes: usize) {
    _ = BUDGET.set(bytes.max(LEAST));
}

/// In bytes. Unless it is set, it is four fifths of what the machine, its container and `ulimit -v` allow.
pub fn budget() -> usize {
    *BUDGET.get_or_init(|| {
        let system = System::new().ok().map(|mut system| {
            system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
            system
        });
        let container = system.as_ref().and_then(System::cgroup_limits).map(|limits| limits.total_memory);
        let limits = [system.as_ref().map(System::total_memory), container, address_space()];
        let least = limits.into_iter().flatten().filter(|&bytes| bytes > 0).min().unwrap_or(u64::MAX);
        usize::try_from(least / 5 * 4).unwrap_or(usize::MAX).max(LEAST)
    })
}

/// How many things of this size fit, if they are to be no more than `most`.
pub fn room(most: usize, bytes_each: usize) -> usize {
    most.min(budget() / bytes_each)
}

/// Refuses so many things of about this size, which `what` names, if they would pass the budget. Since every large need
/// comes here first, this is also where one gets its huge pages.
pub fn check(count: usize, bytes_each: usize, what: impl FnOnce() -> String) -> Result<()> {
    let need = count.saturating_mul(bytes_each);
    if need > pages::MOST_IN_SMALL {
        pages::allow_huge();
    }
    if need <= LEAST || need <= budget() {
        return Ok(());
    }
    let message = format!("{} would take about {}, and the memory budget is {}", what(), shown(need), shown(budget()));
    Err(Fault::new(message).help("make it smaller, or raise the budget with `--memory` if the machine has the room"))
}

pub fn shown(bytes: usize) -> String {
    ByteSize(bytes as u64).to_string()
}

#[cfg(unix)]
fn address_space() -> Option<u64> {
    // The stacks of the threads and the allocator's arenas take addresses that they never fill.
    rustix::process::getrlimit(rustix::process::Resource::As).current.map(|bytes| bytes / 2)
}

#[cfg(not(unix))]
fn address_space() -> Option<u64> {
    None
}
