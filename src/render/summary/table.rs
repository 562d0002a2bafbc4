//! Aligned tables, and which rows of a long one to show.

use std::ops::Range;

use html_escape::encode_text;
use unicode_width::UnicodeWidthStr;

use crate::render::terminal::printable;

const GAP: &str = "  ";

pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Row>,
}

pub struct Column {
    heading: String,
    /// Numbers line up on their decimal points, and text on the left.
    numeric: bool,
    /// The widths needed on each side of the point of alignment.
    before: usize,
    after: usize,
}

enum Row {
    Cells(Vec<String>),
    /// A line that ignores the columns.
    Remark(String),
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new() }
    }

    /// Adds a row, which may stop short of the last columns.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let cells: Vec<String> = cells.into_iter().map(|cell| printable(&cell)).collect();
        for (column, cell) in self.columns.iter_mut().zip(&cells) {
            let before = column.lead(cell);
            column.before = column.before.max(before);
            column.after = column.after.max(cell.width() - before);
        }
        self.rows.push(Row::Cells(cells));
    }

    pub fn remark(&mut self, remark: String) {
        self.rows.push(Row::Remark(printable(&remark)));
    }

    pub fn width(&self) -> usize {
        self.columns.iter().map(|column| column.width() + GAP.len()).sum::<usize>().saturating_sub(GAP.len())
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn html(&self) -> String {
        let cell = |tag: &str, column: &Column, text: &str| {
            format!("<{tag}{}>{}</{tag}>", if column.numeric { r#" class="number""# } else { "" }, encode_text(text))
        };
        let has_headings = self.columns.iter().any(|column| !column.heading.is_empty());
        let headings =
            has_headings.then(|| self.columns.iter().map(|column| cell("th", column, &column.heading)).collect());
        let rows = self.rows.iter().map(|row| match row {
            Row::Cells(cells) => {
                self.columns.iter().zip(cells).map(|(column, text)| cell("td", column, text)).collect()
            }
            Row::Remark(remark) => {
                format!(r#"<td class="aside" colspan="{}">{}</td>"#, self.columns.len(), encode_text(remark))
            }
        });
        let rows: String = headings.into_iter().chain(rows).map(|row: String| format!("<tr>{row}</tr>\n")).collect();
        format!("<table class=\"results\">\n{rows}</table>")
    }

    /// A table with no rows has no lines, and one with no headings has no line for them.
    pub fn lines(&self) -> Vec<String> {
        let headings = self.columns.iter().map(Column::padded_heading).collect::<Vec<_>>().join(GAP);
        let headings = (!self.rows.is_empty() && !headings.trim().is_empty()).then_some(headings);
        let rows = self.rows.iter().map(|row| match row {
            Row::Cells(cells) => {
                self.columns.iter().zip(cells).map(|(column, cell)| column.padded(cell)).collect::<Vec<_>>().join(GAP)
            }
            Row::Remark(remark) => remark.clone(),
        });
        headings.into_iter().chain(rows).map(|line| line.trim_end().to_owned()).collect()
    }
}

impl Column {
    pub fn text(heading: &str) -> Self {
        Self { heading: printable(heading), numeric: false, before: 0, after: 0 }
    }

    pub fn number(heading: &str) -> Self {
        Self { numeric: true, ..Self::text(heading) }
    }

    fn width(&self) -> usize {
        self.heading.width().max(self.before + self.after)
    }

    /// How much of a cell comes before the point of alignment.
    fn lead(&self, cell: &str) -> usize {
        if self.numeric { cell[..cell.find('.').unwrap_or(cell.len())].width() } else { 0 }
    }

    fn padded(&self, cell: &str) -> String {
        self.placed(cell, if self.numeric { self.width() - self.after - self.lead(cell) } else { 0 })
    }

    fn padded_heading(&self) -> String {
        self.placed(&self.heading, if self.numeric { self.width() - self.heading.width() } else { 0 })
    }

    fn placed(&self, text: &str, indent: usize) -> String {
        [&" ".repeat(indent), text, &" ".repeat(self.width() - indent - text.width())].concat()
    }
}

/// The rows of a list that are shown: all of a short list, and the two ends of a long one.
pub struct Excerpt {
    count: usize,
    pub hidden: Range<usize>,
}

impl Excerpt {
    pub fn short(count: usize) -> Self {
        Self::new(count, 24, 4)
    }

    /// For a list that the user asked for by name.
    pub fn long(count: usize) -> Self {
        Self::new(count, 200, 20)
    }

    fn new(count: usize, whole: usize, each_end: usize) -> Self {
        Self { count, hidden: if count <= whole { count..count } else { each_end..count - each_end } }
    }

    pub fn shown(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.hidden.start).chain(self.hidden.end..self.count)
    }

    /// Whether a shown row is the first after the gap.
    pub fn resumes_at(&self, row: usize) -> bool {
        row == self.hidden.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_line_up_on_their_points_beside_wide_characters() {
        let mut table = Table::new([Column::text(""), Column::number("mean")]);
        table.row(["a[東京]", "-12.5"].map(String::from));
        table.remark("… 3 more".to_owned());
        table.row(["σ", "0.125"].map(String::from));
        assert_eq!(table.lines(), ["            mean", "a[東京]  -12.5", "… 3 more", "σ          0.125"]);
        assert_eq!(table.width(), 16);
    }

    #[test]
    fn a_long_list_keeps_its_ends() {
        assert_eq!(Vec::from_iter(Excerpt::short(100).shown()), [0, 1, 2, 3, 96, 97, 98, 99]);
        assert_eq!(Excerpt::short(24).shown().count(), 24);
        assert_eq!(Excerpt::long(100).shown().count(), 100);
    }
}
