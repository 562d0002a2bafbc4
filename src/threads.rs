//! The threads that all work runs on.

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::fault::{Fault, Result};

/// Terms are walked recursively, and a long sum is a deep tree. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 256 << 20;

/// With no count, there is a thread for each processor.
pub fn pool(threads: Option<usize>) -> Result<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).stack_size(STACK_BYTES).build();
    pool.map_err(|error| {
        Fault::new(format!("cannot start threads: {error}")).help("use fewer, with `--threads` or `RAYON_NUM_THREADS`")
    })
}
