//! A drawing as a PNG image, in fonts that are built in.

use resvg::{tiny_skia, usvg};

use super::canvas::{self, Canvas};
use crate::fault::{Fault, Result};

/// Pixels for each unit of the drawing, which prints at about 290 dots an inch.
const SCALE: f32 = 3.0;
const LONGEST_SIDE: f32 = 8_000.0;

pub fn png(drawing: &Canvas) -> Result<Vec<u8>> {
    let fault = |problem: &dyn std::fmt::Display| Fault::new(format!("cannot make the image: {problem}"));
    let svg = drawing.svg();
    // The built-in fonts end with the European scripts and the symbols.
    let needs_more = svg.chars().any(|c| ('\u{590}'..'\u{1d00}').contains(&c) || c >= '\u{2e80}');
    let fonts = usvg::FontdbResolver::new(move || {
        let mut fonts = usvg::fontdb::Database::new();
        canvas::fonts().iter().for_each(|font| fonts.load_font_data(font.to_vec()));
        if needs_more {
            fonts.load_system_fonts();
        }
        fonts
    });
    let resolvers = usvg::Resolvers { font: &fonts, ..usvg::Resolvers::default() };
    let tree = usvg::Tree::from_str(&svg, &usvg::Options::default(), &resolvers).map_err(|error| fault(&error))?;
    let scale = SCALE.min(LONGEST_SIDE / tree.size().width().max(tree.size().height()));
    let [width, height] = [tree.size().width(), tree.size().height()].map(|side| (side * scale).ceil() as u32);
    let mut pixels = tiny_skia::Pixmap::new(width, height).ok_or_else(|| fault(&"it has no area"))?;
    pixels.fill(tiny_skia::Color::WHITE);
    resvg::render(&tree, tiny_skia::Transform::from_scale(scale, scale), &mut pixels.as_mut());
    pixels.encode_png().map_err(|error| fault(&error))
}
