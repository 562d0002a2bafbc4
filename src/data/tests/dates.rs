//! Dates as labels.

use super::{SERIES, model};
use crate::data::DateOrder;

/// A table whose values count its rows.
fn days(labels: &[&str]) -> String {
    labels.iter().zip(1..).fold("t;y\n".to_owned(), |text, (label, y)| format!("{text}{label};{y}\n"))
}

#[test]
fn dates_sort_by_the_calendar() {
    for labels in [
        ["2024-02-01", "2023-12-31", "2024-01-15"],
        ["01/02/2024", "31/12/2023", "15/01/2024"],
        ["2/1/2024", "12/31/2023", "1/15/2024"],
        ["1.2.2024", "31.12.2023", "15.1.2024"],
        ["2024. 02. 01.", "2023. 12. 31.", "2024. 01. 15."],
        ["2024. ápr. 3.", "2024. jan. 5.", "2024. febr. 1."],
        ["2024. október 3.", "2024. március 5.", "2024. szeptember 1."],
        ["2024年2月1日", "2023年12月31日", "2024年1月15日"],
        ["1 Feb 2024", "31 Dec 2023", "15 Jan 2024"],
        ["February 1, 2024", "December 31, 2023", "January 15, 2024"],
        ["Thu, 1 Feb 2024", "2023-12-31", "15/1/2024"],
        ["2024-01-01 00:00:01.5", "2024-01-01 00:00:01.000500", "2024-01-01 00:00:01.25"],
        ["Apr 2024", "Dec 2023", "Jan 2024"],
        ["1/15/2024 1:00 PM", "1/15/2024 12:30 AM", "1/15/2024 11:00 AM"],
    ] {
        model(SERIES).csv(days(&labels)).load().has("y", &[2.0, 3.0, 1.0]);
    }
}

#[test]
fn a_day_that_may_be_a_month_is_refused_where_the_order_depends_on_it() {
    let case = || model(SERIES).csv(days(&["01/02/2024", "02/01/2024"]));
    case().fails(&["ambiguous", "`01/02/2024`", "`--dates dmy` for 2024-0", "`--dates mdy`"]);
    case().with(|options| options.dates = Some(DateOrder::Dmy)).load().has("y", &[2.0, 1.0]);
    case().with(|options| options.dates = Some(DateOrder::Mdy)).load().has("y", &[1.0, 2.0]);
    model(SERIES).csv(days(&["01/03/2024", "01/02/2024"])).load().has("y", &[2.0, 1.0]);
}

#[test]
fn labels_that_are_not_all_dates_sort_as_text() {
    model(SERIES).csv(days(&["May", "June", "Ada"])).load().has_labels("t", "Ada June May");
    let names = model(SERIES).csv(days(&["May", "June"]));
    names.with(|options| options.dates = Some(DateOrder::Text)).load().has_labels("t", "June May");
}

#[test]
fn a_slip_among_dates_is_named() {
    model(SERIES).csv(days(&["30/1/2024", "1/2/2024", "30/2/2024"])).fails(&["`30/2/2024` is none"]);
    model(SERIES).csv(days(&["3 mars 2024", "1 oct. 2024", "5 mai 2024"])).fails(&["`3 mars 2024` is none"]);
    model(SERIES).csv(days(&["31/1/2024", "31/01/2024"])).fails(&["one date"]);
    let stated = model(SERIES).csv(days(&["30/1/2024"])).with(|options| options.dates = Some(DateOrder::Mdy));
    stated.fails(&["`30/1/2024` is none under `--dates mdy`"]);
}
