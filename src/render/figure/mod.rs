//! Figures of a result: fits, heat maps, draws and summaries.

mod draws;
mod fit;
mod frame;
mod heatmap;
mod scale;
mod summaries;
mod sweep;

pub use draws::{histograms, traces};
pub use fit::{fit, fits};
pub use frame::titled;
pub use heatmap::{heatmap, heatmaps};
pub use summaries::{Bars, Interval, bars, forest};
pub use sweep::scores;

use super::canvas::Point;

/// Okabe and Ito's colours, which every kind of colour vision tells apart.
pub const PALETTE: [&str; 8] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#f0e442", "#555555"];
const BLUE: &str = PALETTE[0];
const VERMILION: &str = PALETTE[1];
const GREY: &str = "#999999";

/// The size of a frame that stands alone, and of one in a panel.
const LARGE: Point = [460.0, 280.0];
const SMALL: Point = [240.0, 160.0];

/// How many columns suit a panel of so many figures.
fn columns(count: usize) -> usize {
    if count == 4 { 2 } else { count.clamp(1, 3) }
}
