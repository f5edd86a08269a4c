//! One line of the table that nccl-tests prints.

use crate::health::parse::quantity;

const TYPES: [&str; 12] =
    ["int8", "uint8", "int32", "uint32", "int64", "uint64", "half", "float", "double", "bfloat16", "f8e4m3", "f8e5m2"];
const SINCE_2_13: &str = "redop root time algbw busbw #wrong time algbw busbw #wrong";
const BEFORE_2_13: &str = "redop time algbw busbw error time algbw busbw error";

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Row {
    pub bytes: u64,
    /// Whether it names an operator, as all-reduce does and all-gather does not.
    pub reduces: bool,
    pub out_of_place: Timing,
    pub in_place: Timing,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Timing {
    /// In GB/s.
    pub algorithm_bandwidth: f64,
    pub bus_bandwidth: f64,
    /// Whether values were compared at all.
    pub checked: bool,
    /// Always 0 in the old layout, whose `error` column holds rounding errors.
    pub wrong: f64,
}

/// The words of a row from its size on, whatever a launcher put in front. The row may be incomplete.
pub fn start<'a>(words: &[&'a str]) -> Option<Vec<&'a str>> {
    let size = |word: &'a str| word.rsplit([':', ']']).next().filter(|size| size.parse::<u64>().is_ok());
    words.windows(3).enumerate().find_map(|(at, three)| {
        let size = size(three[0]).filter(|_| three[1].parse::<u64>().is_ok() && TYPES.contains(&three[2]))?;
        Some([size].into_iter().chain(words[at + 1..].iter().copied()).collect())
    })
}

/// `columns` are the headings after `type`, or none if the log has lost them.
pub fn parse(words: &[String], columns: &[String]) -> Option<Row> {
    let values = words.get(3..)?;
    let columns: Vec<&str> = match columns {
        [] if values.len() == 9 && values[1] != "-1" => BEFORE_2_13.split(' ').collect(),
        [] => SINCE_2_13.split(' ').collect(),
        known => known.iter().map(String::as_str).collect(),
    };
    let mut timings = columns.iter().enumerate().filter(|(_, name)| **name == "algbw").map(|(at, _)| {
        let check = values.get(at + 2)?;
        let errors = if check == "N/A" { None } else { Some(check.parse::<f64>().ok()?) };
        let wrong = errors.filter(|_| columns.get(at + 2) == Some(&"#wrong")).unwrap_or(0.0);
        let algorithm_bandwidth = quantity(values.get(at)?)?;
        let bus_bandwidth = quantity(values.get(at + 1)?)?;
        let wrong = if wrong.is_finite() { wrong.abs() } else { 1.0 };
        Some(Timing { algorithm_bandwidth, bus_bandwidth, checked: errors.is_some(), wrong })
    });
    let bytes = words.first()?.parse().ok()?;
    let reduces = columns.first() == Some(&"redop") && values.first()? != "none";
    Some(Row { bytes, reduces, out_of_place: timings.next()??, in_place: timings.next()?? })
}
