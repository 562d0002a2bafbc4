//! The progress bar, which a quick run never shows.

use std::io::IsTerminal;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::infer::Progress;

const PATIENCE: Duration = Duration::from_millis(300);
const TEMPLATE: &str = "{msg:10} {wide_bar} {percent:>3}%  {eta:>3} left";

/// Clears itself from the terminal when dropped.
pub struct Meter {
    /// When the bar may appear. Without a terminal it never does.
    due: Option<Instant>,
    bar: OnceLock<ProgressBar>,
}

impl Meter {
    pub fn start() -> Self {
        Self { due: std::io::stderr().is_terminal().then(|| Instant::now() + PATIENCE), bar: OnceLock::new() }
    }

    pub fn show(&self, progress: Progress) {
        if self.due.is_none_or(|due| Instant::now() < due) {
            return;
        }
        let bar = self.bar.get_or_init(|| {
            let style = ProgressStyle::with_template(TEMPLATE).expect("the template is well formed");
            let bar = ProgressBar::new(progress.total).with_style(style).with_finish(ProgressFinish::AndClear);
            // The sweeps made before the bar appeared would otherwise seem to have taken no time.
            bar.set_position(progress.done);
            bar.reset_eta();
            bar
        });
        bar.set_message(if progress.warming_up { "warming up" } else { "sampling" });
        // Chains report out of order, and the bar must not run backwards.
        bar.set_position(progress.done.max(bar.position()));
    }
}
