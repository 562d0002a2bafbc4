//! Where the values of the addends go in the tiles of an arrowhead matrix.

use super::Addend;
use crate::numeric::vector::axpy;

pub const MOST_HUBS: usize = 16;
/// The columns in a tile.
pub const WIDEST: usize = 512;

/// A tile is a row of `width` values for the diagonal, one for each hub, and one for the shift.
pub struct Layout {
    pub n: usize,
    pub hubs: Vec<usize>,
    /// A multiple of 8.
    pub width: usize,
    tiles: Vec<Vec<Run>>,
    square: Vec<Run>,
}

/// Neighbouring values of an addend that go to neighbouring places.
#[derive(Clone)]
struct Run {
    addend: u32,
    is_shift: bool,
    from: u32,
    to: u16,
    len: u16,
}

impl Layout {
    pub fn new(n: usize, addends: &[Addend]) -> Option<Self> {
        let mut degrees = vec![0; n];
        let crossing = addends.iter().flat_map(|addend| addend.entries).filter(|(i, j)| i != j);
        crossing.flat_map(|&(i, j)| [i, j]).for_each(|end| degrees[end as usize] += 1);
        let hubs: Vec<usize> = (0..n).filter(|&column| 4 * degrees[column] >= n).take(MOST_HUBS + 1).collect();
        if hubs.len() > MOST_HUBS {
            return None;
        }
        let width = n.div_ceil(n.div_ceil(WIDEST)).next_multiple_of(8);
        let mut layout = Self { n, hubs, width, tiles: vec![Vec::new(); n.div_ceil(width)], square: Vec::new() };
        for (place, Addend { entries, shift, columns, .. }) in addends.iter().enumerate() {
            for (from, &(i, j)) in entries.iter().enumerate() {
                layout.add(place, from, i as usize, Some(j as usize))?;
            }
            for from in 0..shift.len() {
                layout.add(place, from, columns.map_or(from, |columns| columns[from] as usize), None)?;
            }
        }
        Some(layout)
    }

    /// Without a second column, the value is of the shift. None if the entry joins two columns that are not hubs.
    fn add(&mut self, addend: usize, from: usize, i: usize, j: Option<usize>) -> Option<()> {
        let hub = |column: usize| self.hubs.binary_search(&column).ok();
        let in_tile = |row: usize, column: usize| (Some(column / self.width), row * self.width + column % self.width);
        let (tile, to) = match (hub(i), j.map_or(Some(self.hubs.len()), hub)) {
            (Some(a), Some(b)) => (None, self.in_square(a.min(b), a.max(b))),
            (Some(hub), None) => in_tile(hub + 1, j?),
            (None, Some(hub)) => in_tile(hub + 1, i),
            (None, None) => (Some(i) == j).then(|| in_tile(0, i))?,
        };
        let next = Run { addend: addend as u32, is_shift: j.is_none(), from: from as u32, to: to as u16, len: 1 };
        let runs = tile.map_or(&mut self.square, |tile| &mut self.tiles[tile]);
        match runs.last_mut().filter(|last| last.leads_to(&next) && (tile.is_none() || to % self.width > 0)) {
            Some(last) => last.len += 1,
            None => runs.push(next),
        }
        Some(())
    }

    /// For `a ≤ b`. The lower triangle of the hubs comes first, by columns. The shift follows as one more hub.
    pub fn in_square(&self, a: usize, b: usize) -> usize {
        let count = self.hubs.len();
        if b < count { a * count + b } else { count * count + a }
    }

    /// Gives the diagonal.
    pub fn load_square(&self, addends: &[Addend], square: &mut [f64]) -> [f64; MOST_HUBS] {
        load(&self.square, addends, square);
        std::array::from_fn(|hub| if hub < self.hubs.len() { square[self.in_square(hub, hub)] } else { 0.0 })
    }

    /// The shift is left out if the tile has no room for it.
    pub fn load_tile(&self, addends: &[Addend], place: usize, tile: &mut [f64]) {
        load(&self.tiles[place], addends, tile);
        let columns = place * self.width..self.n.min((place + 1) * self.width);
        tile[columns.len()..self.width].fill(1.0);
        self.hubs.iter().filter(|hub| columns.contains(hub)).for_each(|hub| tile[hub - columns.start] = 1.0);
    }
}

impl Run {
    fn leads_to(&self, next: &Self) -> bool {
        (self.addend, self.is_shift, self.from + u32::from(self.len), self.to + self.len)
            == (next.addend, next.is_shift, next.from, next.to)
    }
}

fn load(runs: &[Run], addends: &[Addend], out: &mut [f64]) {
    out.fill(0.0);
    for &Run { addend, is_shift, from, to, len } in runs {
        let (Addend { scale, values, shift, .. }, len) = (&addends[addend as usize], usize::from(len));
        if let Some(out) = out.get_mut(usize::from(to)..usize::from(to) + len) {
            axpy(*scale, &if is_shift { shift } else { values }[from as usize..][..len], out);
        }
    }
}
