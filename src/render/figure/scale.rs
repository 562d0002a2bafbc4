//! An axis: its range, and ticks whose labels have room.

use crate::render::canvas::{Text, shortened};

pub const TICK_SIZE: f64 = 11.0;
const LONGEST_LABEL: usize = 32;

#[derive(Clone)]
pub struct Scale {
    pub title: String,
    /// The values at the left and the right, or at the bottom and the top.
    pub ends: [f64; 2],
    marks: Marks,
}

#[derive(Clone)]
enum Marks {
    Numbers {
        least_step: f64,
    },
    /// At 0, 1, 2 and so on.
    Labels(Vec<String>),
}

impl Scale {
    /// Holds the values that are finite, with a little room at each end.
    pub fn around(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let [low, high] = range(values);
        let room = 0.04 * high - 0.04 * low;
        Self::exactly(title, [(low - room).max(f64::MIN), (high + room).min(f64::MAX)])
    }

    pub fn exactly(title: &str, ends: [f64; 2]) -> Self {
        Self { title: title.to_owned(), ends, marks: Marks::Numbers { least_step: 0.0 } }
    }

    pub fn of_labels(title: &str, labels: &[String]) -> Self {
        let marks = Marks::Labels(labels.iter().map(|label| shortened(label, LONGEST_LABEL)).collect());
        Self { title: title.to_owned(), ends: [-0.5, labels.len() as f64 - 0.5], marks }
    }

    /// With ticks at whole numbers alone.
    pub fn whole(self) -> Self {
        Self { marks: Marks::Numbers { least_step: 1.0 }, ..self }
    }

    pub fn reversed(self) -> Self {
        Self { ends: [self.ends[1], self.ends[0]], ..self }
    }

    /// How far along the axis a value lies, held within its ends.
    pub fn share(&self, value: f64) -> f64 {
        let [from, to] = self.ends.map(|end| end / 2.0);
        ((value / 2.0 - from) / (to - from)).clamp(0.0, 1.0)
    }

    /// The ticks of an axis of this length, and whether their labels have to stand on end.
    pub fn ticks(&self, length: f64, is_across: bool) -> (Vec<(f64, String)>, bool) {
        let width = |label: &str| Text::plain(label, TICK_SIZE).width();
        match &self.marks {
            &Marks::Numbers { least_step } => {
                let [low, high] = [self.ends[0].min(self.ends[1]), self.ends[0].max(self.ends[1])];
                let span = (high / 2.0 - low / 2.0) / length * 2.0;
                let spaced = |step: f64| {
                    let (first, last) = ((low / step - 1e-9).ceil(), (high / step + 1e-9).floor());
                    let values =
                        (0..=((last - first) as usize).min(50)).map(move |count| (first + count as f64) * step);
                    let values = values.filter(|_| first <= last);
                    Vec::from_iter(values.map(|value| (value, number(value, step, low.abs().max(high.abs())))))
                };
                let has_room =
                    |step: &f64| !is_across || spaced(*step).iter().all(|tick| width(&tick.1) + 12.0 < step / span);
                let step =
                    steps(least_step.max(span * if is_across { 36.0 } else { 26_f64.min(length / 5.0).max(15.0) }))
                        .find(has_room);
                (step.map(spaced).unwrap_or_default(), false)
            }
            Marks::Labels(labels) => {
                let (each, widest) =
                    (length / labels.len() as f64, labels.iter().map(|label| width(label)).fold(0.0, f64::max));
                let counts = labels.iter().zip(1_usize..).all(|(label, count)| *label == count.to_string());
                let is_upright =
                    is_across && widest + 6.0 > each && !labels.iter().all(|label| label.parse::<f64>().is_ok());
                let needed = if is_across && !is_upright { widest + 6.0 } else { 1.2 * TICK_SIZE };
                let needed = if counts && labels.len() > 12 { needed.max(widest + 14.0) } else { needed };
                let step = steps((needed / each).max(1.0)).next().unwrap_or(1.0) as usize;
                let shown = labels.iter().enumerate().filter(|(place, _)| (place + usize::from(counts)) % step == 0);
                (shown.map(|(place, label)| (place as f64, label.clone())).collect(), is_upright)
            }
        }
    }
}

/// The least and the greatest of the values that are finite, moved apart if they are the same.
pub fn range(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let finite = values.into_iter().filter(|value| value.is_finite());
    match finite.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)]) {
        [low, high] if low > high => [0.0, 1.0],
        [low, high] if high - low <= 1e-13 * high.abs().max(1e-280) => {
            let room = if high.abs() < 1e-280 { 1.0 } else { 0.1 * high.abs() };
            [(low - room).max(f64::MIN), (high + room).min(f64::MAX)]
        }
        ends => ends,
    }
}

/// 1, 2 and 5 times the powers of ten, from `least` upwards.
pub fn steps(least: f64) -> impl Iterator<Item = f64> {
    let power = 10_f64.powf(least.log10().floor());
    let multiples = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0].into_iter();
    multiples
        .map(move |multiple| multiple * power)
        .filter(move |&step| step >= least * (1.0 - 1e-9) && step.is_finite())
}

/// With the digits that tell it from its neighbours.
fn number(value: f64, step: f64, largest: f64) -> String {
    let power = |x: f64| (x.abs().log10() + 1e-9).floor();
    let text = match largest {
        _ if value == 0.0 => "0".to_owned(),
        1e-4..1e7 => format!("{value:.*}", (-power(step)).max(0.0) as usize),
        1e7..1e15 if step < 1e-3 * largest => format!("{value:.*}", (-power(step)).max(0.0) as usize),
        _ => format!("{value:.*e}", (power(value) - power(step)).clamp(0.0, 16.0) as usize),
    };
    text.replace('-', "−")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: &Scale, length: f64) -> Vec<String> {
        scale.ticks(length, true).0.into_iter().map(|tick| tick.1).collect()
    }

    #[test]
    fn ticks_are_round_and_have_only_the_digits_that_they_need() {
        assert_eq!(labels(&Scale::exactly("", [-0.21, 0.45]), 200.0), ["−0.2", "0", "0.2", "0.4"]);
        assert_eq!(labels(&Scale::exactly("", [0.0, 4e9]), 100.0), ["0", "2e9", "4e9"]);
        assert_eq!(labels(&Scale::exactly("", [0.5, 3.5]).whole(), 900.0), ["1", "2", "3"]);
    }

    #[test]
    fn any_values_give_distinct_ticks_with_room_between_them() {
        let cases = [[0.0, 0.0], [5.0, 5.0], [1e9, 1e9 + 1.0], [-1e300, 1e308], [1e-300, 3e-300], [f64::NAN, 1.0]];
        for values in cases {
            let scale = Scale::around("", values);
            let ticks = scale.ticks(460.0, true).0;
            assert!(ticks.len() > 1, "{values:?}");
            for pair in ticks.windows(2) {
                let room = 460.0 * (scale.share(pair[1].0) - scale.share(pair[0].0));
                assert!(pair[0].1 != pair[1].1 && Text::plain(&pair[0].1, TICK_SIZE).width() < room, "{ticks:?}");
            }
        }
    }
}
