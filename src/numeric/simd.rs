//! Chooses an instruction set when the program runs, and compiles kernels for each choice.

#[cfg(test)]
mod emulated;
mod isa;
mod pack;
mod table;
pub(super) mod tile;

use std::sync::LazyLock;

pub(super) use isa::Isa;
pub(super) use pack::Pack;
#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};
pub use table::Table;

/// The lanes of the widest register, which fill one cache line.
pub(super) const MAX_LANES: usize = 8;

/// Evaluates `$body` compiled for the chosen instruction set, with `$simd` bound to its [`Isa`].
/// Only code that is inlined into `$body` is compiled that way, so kernels are `#[inline(always)]`.
macro_rules! dispatch {
    ($simd:ident => $body:expr) => {
        match $crate::numeric::simd::level() {
            #[cfg(target_arch = "x86_64")]
            $crate::numeric::simd::Level::Avx512($simd) => $crate::numeric::simd::Isa::enter(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::numeric::simd::Level::Avx2($simd) => $crate::numeric::simd::Isa::enter(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(test)]
            $crate::numeric::simd::Level::Emulated($simd) => $crate::numeric::simd::Isa::enter($simd, || $body),
            $crate::numeric::simd::Level::Portable($simd) => $crate::numeric::simd::Isa::enter(
                $simd,
                #[inline(always)]
                || $body,
            ),
        }
    };
}
pub(super) use dispatch;

/// Runs an `#[inline(always)]` closure compiled for the chosen instruction set, so that its plain loops vectorise.
#[inline(always)]
pub fn vectorize<R>(f: impl FnOnce() -> R) -> R {
    match level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(simd) => simd.enter(f),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(simd) => simd.enter(f),
        #[cfg(test)]
        Level::Emulated(simd) => simd.enter(f),
        Level::Portable(simd) => simd.enter(f),
    }
}

/// Of a register in the chosen instruction set.
pub(super) fn lanes() -> usize {
    fn of<S: Isa>(_: S) -> usize {
        S::LANES
    }
    dispatch!(simd => of(simd))
}

/// Refuses a value of `BN_SIMD` that names no instruction set, and gives a warning if the processor lacks the one named.
pub fn check_environment() -> Result<Option<String>, String> {
    let request = requested();
    Ok(shortfall(&request, choose(&request)?))
}

fn shortfall(request: &str, level: Level) -> Option<String> {
    let used = match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "avx512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "avx2",
        _ => "scalar",
    };
    (!request.is_empty() && request != used)
        .then(|| format!("BN_SIMD is `{request}`, which this processor lacks, so it runs as `{used}`."))
}

/// An instruction set, with pulp's proof that the processor has it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512(V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(V3),
    #[cfg(test)]
    Emulated(pulp::Scalar512b),
    Portable(pulp::Scalar128b),
}

#[inline(always)]
pub(super) fn level() -> Level {
    static CHOSEN: LazyLock<Level> = LazyLock::new(|| choose(&requested()).unwrap_or_else(|_| widest(MAX_LANES)));
    #[cfg(test)]
    if let Some(level) = testing::FORCED.get() {
        return level;
    }
    *CHOSEN
}

fn requested() -> String {
    std::env::var_os("BN_SIMD").unwrap_or_default().to_string_lossy().into_owned()
}

fn choose(request: &str) -> Result<Level, String> {
    match request {
        "" | "avx512" => Ok(widest(8)),
        "avx2" => Ok(widest(4)),
        "scalar" => Ok(widest(1)),
        _ => {
            Err(format!("BN_SIMD is `{request}`, which is no instruction set: use avx512, avx2 or scalar, or unset it"))
        }
    }
}

/// The widest instruction set of this processor that has at most `lanes` lanes.
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn widest(lanes: usize) -> Level {
    #[cfg(target_arch = "x86_64")]
    match (V4::try_new(), V3::try_new()) {
        (Some(simd), _) if lanes >= V4::LANES => return Level::Avx512(simd),
        (_, Some(simd)) if lanes >= V3::LANES => return Level::Avx2(simd),
        _ => {}
    }
    Level::Portable(pulp::Scalar128b)
}

#[cfg(test)]
pub(crate) mod testing {
    use std::cell::Cell;

    use proptest::test_runner::{Config, RngSeed};

    use super::{Level, widest};

    thread_local! {
        pub(super) static FORCED: Cell<Option<Level>> = const { Cell::new(None) };
    }

    /// Runs `test` once for each instruction set of this processor, in a pool of `threads` threads that all use it.
    /// Without AVX-512, its shapes are emulated.
    pub fn on_every_level<R: Send>(threads: usize, test: impl Fn() -> R + Sync) -> [R; 3] {
        let eight = match widest(8) {
            #[cfg(target_arch = "x86_64")]
            level @ Level::Avx512(_) => level,
            _ => Level::Emulated(pulp::Scalar512b),
        };
        [eight, widest(4), widest(1)].map(|level| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
            pool.start_handler(move |_| FORCED.set(Some(level))).build().unwrap().install(&test)
        })
    }

    /// Property tests that try the same cases on every run.
    pub fn seeded(cases: u32) -> Config {
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_lowers_the_choice() {
        assert!(matches!(choose("scalar"), Ok(Level::Portable(_))));
        assert!(!format!("{:?}", choose("avx2").unwrap()).starts_with("Avx512"));
    }

    #[test]
    fn a_request_that_is_not_met_gets_a_warning() {
        assert!(shortfall("avx2", widest(1)).unwrap().contains("runs as `scalar`"));
        assert_eq!(["", "scalar"].map(|request| shortfall(request, widest(1))), [None, None]);
    }

    #[test]
    fn an_unknown_request_is_quoted() {
        assert!(choose("sse9").unwrap_err().contains("`sse9`"));
    }

    #[test]
    fn vectorize_returns_the_result_of_its_closure() {
        assert_eq!(testing::on_every_level(1, || vectorize(|| (1..=100).sum::<u32>())), [5050; 3]);
    }
}
