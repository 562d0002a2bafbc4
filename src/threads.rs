//! The threads that all work runs on.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

use crate::fault::{Fault, Result};

/// Terms are walked recursively, and a long sum is a deep tree. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 256 << 20;

/// A thread that finds no task for so long may sleep. With the most that stay awake, that bounds what serial work wastes.
const PATIENCE: Duration = Duration::from_millis(20);
const MOST_AWAKE: usize = 8;

/// With no count, there is a thread for each processor.
pub fn pool(threads: Option<usize>) -> Result<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).stack_size(STACK_BYTES).build();
    pool.map_err(|error| {
        Fault::new(format!("cannot start threads: {error}")).help("use fewer, with `--threads` or `RAYON_NUM_THREADS`")
    })
}

/// Runs `work` while some other threads look for its tasks without sleeping. Waking one can take longer than the task,
/// above all in a virtual machine. The pool must have nothing else to do.
pub fn attended<R>(work: impl FnOnce() -> R) -> R {
    let (is_done, owner) = (AtomicBool::new(false), rayon::current_thread_index());
    let attend = || {
        let mut last_task = Instant::now();
        while rayon::current_thread_index() != owner && !is_done.load(Relaxed) && last_task.elapsed() < PATIENCE {
            match rayon::yield_now() {
                Some(Yield::Executed) => last_task = Instant::now(),
                // Pausing spares a thread that shares the core, and yielding spares any that waits for it.
                _ => {
                    (0..64).for_each(|_| std::hint::spin_loop());
                    std::thread::yield_now();
                }
            }
        }
    };
    rayon::in_place_scope(|scope| {
        (1..rayon::current_num_threads().min(MOST_AWAKE)).for_each(|_| scope.spawn(|_| attend()));
        let result = work();
        is_done.store(true, Relaxed);
        result
    })
}
