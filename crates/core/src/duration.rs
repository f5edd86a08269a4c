//! Lengths of time as flags take them, such as `90s`, `1h30m` and `7d`, and times as people read them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo, Timestamp};

use crate::counted;

const YEAR: Duration = Duration::from_secs(366 * 86_400);

/// From a second to a year. A bare number is refused: Slurm would read minutes, and `timeout` seconds.
pub fn parse(text: &str) -> Result<Duration, String> {
    let length = text.trim().parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let length = length.and_then(Duration::try_from).ok().filter(|length| length.as_secs() > 0 && *length <= YEAR);
    length.ok_or_else(|| "write a time with its unit, from a second to a year, as in 90s, 30m, 2h or 7d".to_owned())
}

/// As [`parse`] reads it.
pub fn spelled(length: Duration) -> String {
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| length.as_secs().is_multiple_of(*size)).unwrap_or((1, 's'));
    format!("{}{unit}", length.as_secs() / size)
}

/// Rounded down, as in "3 hours".
pub fn rough(seconds: i64) -> String {
    match seconds.max(0) as usize / 60 {
        minutes @ ..120 => counted(minutes, "minute"),
        minutes @ ..2880 => counted(minutes / 60, "hour"),
        minutes => counted(minutes / 1440, "day"),
    }
}

/// Seconds since 1970, as the day and the minute in UTC.
pub fn moment(seconds: i64) -> String {
    Timestamp::from_second(seconds).map_or_else(|_| seconds.to_string(), |time| time.strftime("%F %R").to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_time_needs_a_unit_and_a_length() {
        let seconds = ["90s", "30m", "1h30m", "7d", "2 weeks", "1.5h"].map(|text| parse(text).unwrap().as_secs());
        assert_eq!(seconds, [90, 1800, 5400, 604_800, 1_209_600, 5400]);
        for text in ["", "30", "0s", "-5m", "5m ago", "1mo", "400d", "soon"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn minutes_and_seconds_add_up(minutes in 0..100_000u64, seconds in 1..1000u64) {
            prop_assert_eq!(parse(&format!("{minutes}m{seconds}s")), Ok(Duration::from_secs(minutes * 60 + seconds)));
        }
    }
}
