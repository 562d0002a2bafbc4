//! Ends a process that outgrows its budget in a way that no estimate foresaw, before the system does so with no word.

use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::input::Source;
use super::streams;
use crate::fault::Fault;
use crate::memory;

const PAUSE: Duration = Duration::from_millis(100);

pub fn start() {
    let watch = || {
        // Asked now, the system has answered before the work needs to know.
        let budget = memory::budget();
        std::thread::sleep(PAUSE);
        let (Ok(mut system), Ok(own)) = (System::new(), sysinfo::get_current_pid()) else { return };
        loop {
            let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, wanted);
            if system.process(own).is_some_and(|process| process.memory() > budget as u64) {
                let fault = Fault::new(format!("the work has outgrown the memory budget of {}", memory::shown(budget)));
                streams::report(
                    &[fault.help("report fewer nodes with `--only`, or raise the budget with `--memory`")],
                    &Source::default(),
                );
                std::process::exit(1);
            }
            std::thread::sleep(PAUSE);
        }
    };
    // If no thread can start, neither can the work, which says so.
    _ = std::thread::Builder::new().spawn(watch);
}
