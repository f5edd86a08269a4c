//! The day on which a line was written. Hours are not compared, since logs seldom name their time zones.

use std::sync::LazyLock;

use crate::pattern::Pattern;

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const DAYS_BEFORE: [i32; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
/// A time further into a line is likelier its subject than its stamp.
const STAMP_BYTES: usize = 56;
/// Two dates that are closer may be one moment in two time zones.
const LONG: i32 = 2;

/// ISO 8601; syslog and `dmesg -T`; glog.
static STAMPS: LazyLock<[Pattern; 3]> = LazyLock::new(|| {
    [
        r"(?<year>20\d\d)[-/](?<month>\d\d)[-/](?<day>\d\d)[T ]\d\d:\d\d",
        r"(?<month>[A-Z][a-z]{2}) +(?<day>\d\d?) \d\d:\d\d:\d\d(?: (?<year>20\d\d)\])?",
        r"[IWEF](?<month>\d\d)(?<day>\d\d) \d\d:\d\d:\d\d",
    ]
    .map(|stamp| Pattern::new(&format!(r"(?-i)(?:^|[\[ ]){stamp}")))
});

#[derive(Clone, Copy, Debug)]
pub struct Day {
    year: Option<i32>,
    of_year: i32,
}

impl Day {
    pub fn of(line: &[u8]) -> Option<Self> {
        let start = &line[..line.len().min(STAMP_BYTES)];
        let groups = STAMPS.iter().find_map(|stamp| Some(stamp.groups(start, &stamp.find(start)?)))?;
        let (month, day) = (groups.get("month")?, groups.get("day")?.parse::<i32>().ok()?);
        let numbered = || month.parse::<usize>().ok()?.checked_sub(1);
        let month = MONTHS.iter().position(|name| *name == month).or_else(numbered)?;
        Some(Self {
            year: groups.get("year").and_then(|year| year.parse().ok()),
            of_year: DAYS_BEFORE.get(month)? + day,
        })
    }

    /// Without both years, the nearer reading counts.
    fn until(self, other: Self) -> i32 {
        let days = other.of_year - self.of_year;
        self.year.zip(other.year).map_or((days + 182).rem_euclid(365) - 182, |(from, to)| (to - from) * 365 + days)
    }

    pub fn is_long_before(self, other: Self) -> bool {
        self.until(other) >= LONG
    }

    pub fn or_later(self, other: Option<Self>) -> Self {
        other.filter(|other| self.until(*other) > 0).unwrap_or(self)
    }
}
