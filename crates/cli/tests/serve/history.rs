//! Three days of the counter of GPU time, as Prometheus would have scraped it, beside what really happened.

use std::collections::BTreeMap;
use std::fmt::Write;

pub const MARKUP: &str = "<img src=x>\"&";
pub const GPUS: i64 = 64;
const HOUR: i64 = 3600;
const SCRAPE: i64 = 30;
/// The times of events are seconds before the end. Prometheus is down between each of these pairs.
const GAPS: [(i64, i64); 2] = [(60 * HOUR, 50 * HOUR), (20 * HOUR, 16 * HOUR)];
/// The head's state is deleted: in plain sight; in a gap, during which one counter passes its old value; and twice
/// within minutes.
const RESETS: [i64; 4] = [40 * HOUR, 20 * HOUR, 5 * HOUR, 5 * HOUR - 180];
const NEW_ADDRESS: i64 = 10 * HOUR;

/// GPU-seconds by user and state.
pub type Seconds = BTreeMap<(&'static str, &'static str), i64>;

pub struct History {
    /// Each scrape's time, and all that had been counted by then.
    truth: Vec<(i64, Seconds)>,
    pub open_metrics: String,
}

/// The GPUs in each state. `bo` first appears while Prometheus is down, and the last user has no sample of 0.
fn rates(ago: i64) -> Seconds {
    let mut rates = Seconds::from([(("ann", "used"), 16 + ago / (7 * HOUR) % 3 * 8), (("ann", "idle"), ago / 900 % 5)]);
    rates.extend((ago < 55 * HOUR).then_some((("bo", "used"), 12)));
    rates.extend((ago < 55 * HOUR).then_some((("bo", "lost"), i64::from(ago / HOUR % 9 == 0) * 4)));
    rates.extend((ago < 31 * HOUR - 300).then_some(((MARKUP, "idle"), 2)));
    rates.insert(("", "lost"), if ago < 21 * HOUR { 8 } else { 0 });
    rates.insert(("", "idle"), GPUS - rates.values().sum::<i64>());
    rates
}

impl History {
    pub fn until(end: i64) -> Self {
        let (mut counters, mut all, mut truth) = (Seconds::new(), Seconds::new(), Vec::new());
        let mut series = BTreeMap::<String, String>::new();
        for ago in (0..=72 * HOUR / SCRAPE).rev().map(|step| step * SCRAPE) {
            for (key, gpus) in rates(ago) {
                [&mut counters, &mut all].into_iter().for_each(|sums| *sums.entry(key).or_default() += gpus * SCRAPE);
            }
            if !GAPS.iter().any(|(from, to)| *from > ago && ago > *to) {
                for ((user, state), value) in &counters {
                    let user = if user.is_empty() { String::new() } else { format!(",user={user:?}") };
                    let instance = if ago < NEW_ADDRESS { "10.0.0.2:9100" } else { "10.0.0.1:9100" };
                    let name = format!("inspan_gpu_seconds_total{{instance={instance:?},state={state:?}{user}}}");
                    writeln!(series.entry(name.clone()).or_default(), "{name} {value} {}.25", end - ago).unwrap();
                }
                truth.push((end - ago, all.clone()));
            }
            if RESETS.contains(&ago) {
                counters.clear();
            }
        }
        Self { truth, open_metrics: series.into_values().collect::<String>() + "# EOF\n" }
    }

    /// The first and the last scrape from `start` on, and what was counted between them.
    pub fn counted_from(&self, start: i64) -> (i64, i64, Seconds) {
        let (since, before) = self.truth.iter().find(|(time, _)| *time >= start).unwrap();
        let (until, after) = self.truth.last().unwrap();
        (*since, *until, after.iter().map(|(key, value)| (*key, value - before.get(key).unwrap_or(&0))).collect())
    }
}
