//! Numbers with as many digits as mean something.

/// Stands for a moment or a diagnostic that does not exist.
const ABSENT: &str = "–";

/// Rounds to the third significant digit of `scale`, which is how uncertain the value is. A scale of 0 means certain.
pub fn to_scale(value: f64, scale: f64) -> String {
    if scale > 0.0 { rounded(value, magnitude(scale) - 2) } else { significant(value, 6) }
}

pub fn significant(value: f64, digits: i32) -> String {
    if value == 0.0 { "0".to_owned() } else { rounded(value, magnitude(value) - digits + 1) }
}

pub fn or_absent(value: Option<f64>, write: impl FnOnce(f64) -> String) -> String {
    value.map_or_else(|| ABSENT.to_owned(), write)
}

/// Gives all the rows of a table the finest of their scales, so that their digits line up, unless the scales differ widely.
pub fn shared(scales: Vec<f64>) -> Vec<f64> {
    let positive = || scales.iter().copied().filter(|&scale| scale > 0.0);
    match (positive().reduce(f64::min), positive().reduce(f64::max)) {
        (Some(finest), Some(coarsest)) if coarsest < 100.0 * finest => vec![finest; scales.len()],
        _ => scales,
    }
}

/// Writes the digits down to that of 10^`last`, with an exponent where a plain decimal would be long.
fn rounded(value: f64, last: i32) -> String {
    const MOST_DIGITS: i32 = 10;
    if value == 0.0 && last < -6 {
        return "0".to_owned();
    }
    let first = if value == 0.0 { 0 } else { magnitude(value) };
    let last = last.max(first - MOST_DIGITS + 1);
    if first >= 9 || (last < -6 && first < -3) {
        return format!("{value:.*e}", (first - last).max(1) as usize);
    }
    let text = format!("{value:.*}", (-last).max(0) as usize);
    match text.strip_prefix('-') {
        Some(size) if size.bytes().all(|digit| matches!(digit, b'0' | b'.')) => size.to_owned(),
        _ => text,
    }
}

/// The power of ten of the leading digit.
fn magnitude(value: f64) -> i32 {
    value.abs().log10().floor().clamp(-400.0, 400.0) as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_uncertainty_sets_the_last_digit() {
        assert_eq!(to_scale(1.234_567, 0.25), "1.235");
        assert_eq!(to_scale(1_234.567, 48.0), "1234.6");
        assert_eq!(to_scale(-3_482_258.6, 890_420.0), "-3482259");
        assert_eq!(to_scale(-0.000_01, 0.25), "0.000");
        assert_eq!(to_scale(2.5, 0.0), "2.50000");
    }

    #[test]
    fn extreme_sizes_take_an_exponent() {
        assert_eq!(to_scale(-4.029_625e-5, 8.97e-6), "-4.030e-5");
        assert_eq!(to_scale(6.022_14e23, 3e21), "6.0221e23");
        assert_eq!(to_scale(1.5, 1e-200), "1.500000000");
        assert_eq!(to_scale(0.0, 1e-200), "0");
        assert_eq!(significant(1.234_56e-300, 4), "1.235e-300");
    }

    #[test]
    fn only_like_scales_are_shared() {
        assert_eq!(shared(vec![0.12, 0.09, 0.0]), [0.09; 3]);
        assert_eq!(shared(vec![500.0, 0.09]), [500.0, 0.09]);
    }
}
