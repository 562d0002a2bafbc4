//! Labels that are dates, in the order of the calendar.

use chrono::{Month, NaiveDate, Weekday};
use serde::{Deserialize, Serialize};

use super::quoted;
use crate::fault::Fault;

/// How to read the numbers of a date.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Ymd,
    Dmy,
    Mdy,
    /// The labels are not dates.
    Text,
}

const ORDERS: [DateOrder; 3] = [DateOrder::Ymd, DateOrder::Dmy, DateOrder::Mdy];

/// A day, and the numbers of any time of day.
type Moment = (NaiveDate, Vec<u32>);

/// Sorts the labels that follow the `fitted` ones, if all are dates. Tells whether one is earlier than a fitted one.
pub fn sort(plate: &str, fitted: &[String], added: &mut Vec<String>, stated: Option<DateOrder>) -> Result<bool, Fault> {
    if added.is_empty() || stated == Some(DateOrder::Text) {
        return Ok(false);
    }
    let (labels, orders) =
        (Vec::from_iter(fitted.iter().chain(&*added)), stated.map_or(ORDERS.to_vec(), |order| vec![order]));
    let read = |&order: &DateOrder| {
        let moments: Vec<Moment> = labels.iter().map(|label| moment(label, order)).collect::<Option<_>>()?;
        let mut places = Vec::from_iter(0..labels.len());
        places.sort_by_key(|&place| &moments[place]);
        moments[..fitted.len()].is_sorted().then_some((order, moments, places))
    };
    let readings = Vec::from_iter(orders.iter().filter_map(read));
    let Some((_, moments, places)) = readings.first() else {
        return check_strays(plate, &labels, &orders).map(|()| false);
    };
    if let Some((&a, &b)) = readings.iter().find_map(|(.., other)| places.iter().zip(other).find(|(a, b)| a != b)) {
        let options = readings.iter().map(|(order, moments, _)| format!("`{}` for {}", option(*order), moments[a].0));
        let (a, b) = (quoted(labels[a]), quoted(labels[b]));
        let message = format!(
            "the dates of `{plate}` are ambiguous: whether {a} or {b} is the earlier depends on how they are read"
        );
        return Err(Fault::new(message).help(format!("say what {a} means: {}", Vec::from_iter(options).join(", or "))));
    }
    if let Some(pair) = places.windows(2).find(|pair| moments[pair[0]] == moments[pair[1]]) {
        let message = format!(
            "{} and {} are one date, but two labels of `{plate}`",
            quoted(labels[pair[0]]),
            quoted(labels[pair[1]])
        );
        return Err(Fault::new(message).help("spell them alike, or pass `--dates text` if they are not dates"));
    }
    let is_backdated = places[..fitted.len()].iter().any(|&place| place >= fitted.len());
    let own = places.iter().filter_map(|place| place.checked_sub(fitted.len()));
    *added = own.map(|place| std::mem::take(&mut added[place])).collect();
    Ok(is_backdated)
}

/// One slip among dates would leave them all in the order of their text.
fn check_strays(plate: &str, labels: &[&String], orders: &[DateOrder]) -> Result<(), Fault> {
    const SAMPLE: usize = 100;
    let is_date = |label: &&&String| {
        label.contains(|c: char| c.is_ascii_digit()) && ORDERS.iter().any(|&order| moment(label, order).is_some())
    };
    // In another language only a few months have names that we know, but each label has its year and one word.
    let is_alike = |label: &&String| {
        let runs = |is_in: fn(char) -> bool| label.split(move |c| !is_in(c)).filter(|run| !run.is_empty());
        runs(char::is_alphabetic).count() == 1 && runs(|c| c.is_ascii_digit()).any(|run| run.len() == 4)
    };
    let (sample, dates) = (&labels[..labels.len().min(SAMPLE)], labels.iter().take(SAMPLE).filter(is_date).count());
    if 2 * dates <= sample.len() && !(dates > 0 && sample.iter().all(is_alike)) {
        return Ok(());
    }
    let strays = |&order: &DateOrder| Vec::from_iter(labels.iter().filter(|label| moment(label, order).is_none()));
    let fewest = orders.iter().map(strays).min_by_key(Vec::len).unwrap_or_default();
    let Some(stray) = fewest.first() else { return Ok(()) };
    let how = if let [order] = orders {
        format!("under `{}`", option(*order))
    } else {
        "when read as the others are".to_owned()
    };
    Err(Fault::new(format!("the labels of `{plate}` look like dates, but {} is none {how}", quoted(stray)))
        .help("correct it, with any month as a number, or pass `--dates text` to sort them as text"))
}

fn option(order: DateOrder) -> String {
    format!("--dates {order:?}").to_lowercase()
}

/// A date may lack its day, or its year, or both if the month has a name.
fn moment(label: &str, order: DateOrder) -> Option<Moment> {
    if super::labels::value(label).is_some() {
        return None;
    }
    let (mut numbers, mut month, mut is_late) = (Vec::new(), None, None);
    let kind = |c: char| (c.is_ascii_digit(), c.is_alphabetic());
    let chars: Vec<char> = label.to_lowercase().chars().collect();
    for run in chars.chunk_by(|&a, &b| kind(a) == kind(b)).filter(|run| run[0].is_alphanumeric()).map(String::from_iter)
    {
        match (run.parse::<u32>(), run.parse::<Month>(), &run[..]) {
            (Ok(number), ..) => numbers.push((number, run.len())),
            (_, Ok(name), _) if month.is_none() => month = Some(name.number_from_month()),
            (.., "sept") if month.is_none() => month = Some(9),
            (.., word)
                if month.is_none()
                    && let Some(number) = hungarian_month(word) =>
            {
                month = Some(number)
            }
            _ if run.parse::<Weekday>().is_ok() => {}
            (.., "am" | "pm") => is_late = Some(run == "pm"),
            (.., "t" | "z" | "utc" | "st" | "nd" | "rd" | "th" | "年" | "月" | "日") => {}
            _ => return None,
        }
    }
    let time = numbers.split_off(numbers.len().min(if month.is_some() { 2 } else { 3 }));
    let year = |(number, digits): (u32, usize)| match digits {
        4 => Some(number as i32),
        2 => Some(number as i32 + if number < 69 { 2000 } else { 1900 }),
        _ => None,
    };
    let order = if matches!(numbers[..], [(_, 4), ..]) { DateOrder::Ymd } else { order };
    // A leap year stands in for one that is not given.
    let (year, month, day) = match (month, &numbers[..], order) {
        (Some(month), [], _) => (2000, month, 1),
        (Some(month), &[only @ (_, 4)], _) | (Some(month), &[only], DateOrder::Ymd) => (year(only)?, month, 1),
        (Some(month), &[day], _) => (2000, month, day.0),
        (Some(month), &[first, day], DateOrder::Ymd) | (Some(month), &[day, first], _) => (year(first)?, month, day.0),
        (None, &[first @ (_, 4), month] | &[month, first @ (_, 4)], _) => (year(first)?, month.0, 1),
        (None, &[first, month, day], DateOrder::Ymd)
        | (None, &[day, month, first], DateOrder::Dmy)
        | (None, &[month, day, first], DateOrder::Mdy) => (year(first)?, month.0, day.0),
        _ => return None,
    };
    let has_fraction = label.rsplit_once(':').is_some_and(|(_, seconds)| seconds.contains('.'));
    let nanoseconds = time
        .get(3)
        .filter(|_| has_fraction)
        .map_or(0, |&(number, digits)| number * 10_u32.pow(9_usize.saturating_sub(digits) as u32));
    let is_sound = time.is_empty() || label.contains(':');
    let mut time = Vec::from_iter(time.into_iter().map(|pair| pair.0).chain([0; 3]).take(3).chain([nanoseconds]));
    if let Some((hour, is_late)) = time.first_mut().zip(is_late) {
        *hour = *hour % 12 + 12 * u32::from(is_late);
    }
    is_sound.then_some((NaiveDate::from_ymd_opt(year, month, day)?, time))
}

/// In full, or cut short as Excel writes it.
fn hungarian_month(word: &str) -> Option<u32> {
    const NAMES: &str =
        "január február március április május június július augusztus szeptember október november december";
    let is_it = |name: &str| word.chars().count() >= 3 && name.starts_with(word);
    NAMES.split(' ').zip(1..).find(|pair| is_it(pair.0)).map(|pair| pair.1)
}

/// A date alone if the time is midnight.
pub fn written(moment: chrono::NaiveDateTime) -> String {
    if moment.time() == chrono::NaiveTime::MIN { moment.date().to_string() } else { moment.to_string() }
}
