//! GPU-hours by user, from the history of one counter. The names of the serialized fields are a public interface.
//!
//! Invariant: a total is a sum of differences between real samples, and nothing is extrapolated.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use super::query::{self, Series};
use crate::Problem;

const COUNTER: &str = "inspan_gpu_seconds_total";
const HOUR: i64 = 3600;
/// The lengths that a bucket may have, in seconds.
const STEPS: [i64; 9] = [60, 300, 900, 1800, HOUR, 3 * HOUR, 12 * HOUR, 24 * HOUR, 168 * HOUR];
const MOST_BUCKETS: i64 = 60;
/// Into how many slices the time is cut, to find where it has samples. Prometheus refuses more than 11,000.
const SLICES: i64 = 10_000;

/// Amounts are GPU-hours.
#[derive(Debug, Clone, Default, PartialEq, Serialize, ToSchema)]
pub struct Usage {
    /// The start of the time that was asked for.
    pub asked: i64,
    /// The first sample in that time. The amounts are exact from here to `until`.
    pub since: i64,
    /// The last sample. It equals `since` when there is none.
    pub until: i64,
    /// Those who held a GPU, the most first.
    pub users: Vec<UserHours>,
    /// The sum over the users.
    pub total: Held,
    pub unheld: Unheld,
    /// From `since` to `until`, the oldest first.
    pub history: Vec<Bucket>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct UserHours {
    pub user: String,
    #[serde(flatten)]
    pub hours: Held,
}

/// GPU-hours that jobs held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, ToSchema)]
pub struct Held {
    /// The sum of the other three.
    pub held: f64,
    pub used: f64,
    pub idle: f64,
    pub lost: f64,
}

/// GPU-hours that no job held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, ToSchema)]
pub struct Unheld {
    pub idle: f64,
    /// To a fault, a drain or a dead node.
    pub lost: f64,
}

/// What was counted while Prometheus was down is spread evenly over that time.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Bucket {
    pub start: i64,
    pub end: i64,
    #[serde(flatten)]
    pub hours: Held,
    pub unheld: Unheld,
}

/// A user, who is empty for no job, and a place in [`STATES`].
type Key = (String, usize);
const STATES: [&str; 3] = ["used", "idle", "lost"];
/// The counters at one moment.
type Reading = BTreeMap<Key, f64>;
/// Its start and its end, in seconds since 1970.
type Span = (i64, i64);

/// The last `length` of the history. `ask` gives Prometheus's answer to each path.
///
/// A month has millions of samples, so Prometheus gives only the first and the last of each bucket. Between those a
/// counter just rises, unless it was reset; only such a bucket is read whole.
pub async fn read<E: From<Problem>>(
    length: Duration,
    ask: impl AsyncFn(&[String]) -> Result<Vec<String>, E>,
) -> Result<Usage, E> {
    let series = async |paths: Vec<String>| -> Result<Vec<Series>, E> {
        let answers = if paths.is_empty() { Vec::new() } else { ask(&paths).await? };
        if answers.len() != paths.len() {
            return Err(query::unreadable("a part of it is missing").into());
        }
        Ok(answers.iter().map(|answer| query::series(answer)).collect::<Result<Vec<_>, _>>()?.concat())
    };
    // This machine's clock may differ.
    let now = query::time(&ask(&[query::clock()]).await?.concat())?;
    let length = length.as_secs() as i64;
    let (asked, width) = (now - length, (length / SLICES).max(30));
    let nothing = Usage { asked, since: now, until: now, ..Usage::default() };

    let census = format!("count(count_over_time({COUNTER}[{width}s]))");
    let census = series(vec![query::every(&census, asked + width, now + width - 1, width)]).await?;
    let ends = census.iter().flat_map(|own| &own.points).map(|(time, _)| time / 1000);
    let slices: Vec<Span> = ends.map(|end| (end - width, end)).collect();

    let edges = readings(&series(slices.first().into_iter().chain(slices.last()).map(whole).collect()).await?);
    let Some(((first, _), (last, _))) = edges.first().zip(edges.last()) else { return Ok(nothing) };
    let spans = buckets(first / 1000, (last + 999) / 1000);

    let summaries = summaries(&series(summary_paths(&spans)).await?);
    // A bucket's summary also has the counters that began within it.
    let mut timeline = edges[..1].to_vec();
    for span in &spans {
        match summaries.get(&span.1) {
            Some(own) if own.is_irregular => timeline.extend(readings(&series(vec![whole(span)]).await?)),
            Some(own) => timeline.extend(own.placed(*span, &slices)),
            None => {}
        }
    }
    Ok(if spans.is_empty() { nothing } else { tally(asked, &spans, &timeline) })
}

/// Cut at round times, so that only the two at the ends change from one look to the next.
fn buckets(since: i64, until: i64) -> Vec<Span> {
    let step = STEPS.into_iter().find(|step| step * MOST_BUCKETS >= until - since).unwrap_or(STEPS[STEPS.len() - 1]);
    let all = (since / step..=until / step).map(|index| (since.max(index * step), until.min((index + 1) * step)));
    all.filter(|(start, end)| start < end).collect()
}

/// The path for every sample.
fn whole((start, end): &Span) -> String {
    query::at(&format!("{COUNTER}[{}s]", end - start), *end)
}

/// One path for each run of buckets that are equally long.
fn summary_paths(spans: &[Span]) -> Vec<String> {
    let path = |run: &[Span]| {
        let (step, first, last) = (run[0].1 - run[0].0, run[0].1, run[run.len() - 1].1);
        let range = format!("({COUNTER}[{step}s])");
        let parts = [("first", "min_over_time", ""), ("last", "last_over_time", ""), ("resets", "resets", ">0")];
        let parts = parts.map(|(part, of, only)| format!(r#"label_replace({of}{range}{only},"part","{part}","","")"#));
        query::every(&parts.join(" or "), first, last, step)
    };
    spans.chunk_by(|a, b| a.1 - a.0 == b.1 - b.0).map(path).collect()
}

fn key(series: &Series) -> Option<Key> {
    Some((series.label("user").to_owned(), STATES.iter().position(|state| *state == series.label("state"))?))
}

/// By their time in milliseconds, the oldest first.
fn readings(samples: &[Series]) -> Vec<(i64, Reading)> {
    let mut readings = BTreeMap::<i64, Reading>::new();
    for (key, series) in samples.iter().filter_map(|series| Some((key(series)?, series))) {
        series
            .points
            .iter()
            .for_each(|(time, value)| _ = readings.entry(*time).or_default().insert(key.clone(), *value));
    }
    readings.into_iter().collect()
}

#[derive(Default)]
struct Summary {
    first: Reading,
    last: Reading,
    /// A counter was reset, or went on under other labels, such as a new address of the head.
    is_irregular: bool,
}

/// By the end of their bucket.
fn summaries(parts: &[Series]) -> BTreeMap<i64, Summary> {
    let mut all = BTreeMap::<i64, Summary>::new();
    for (key, series) in parts.iter().filter_map(|series| Some((key(series)?, series))) {
        for (time, value) in &series.points {
            let summary = all.entry(time / 1000).or_default();
            summary.is_irregular |= match series.label("part") {
                "first" => summary.first.insert(key.clone(), *value).is_some(),
                "last" => summary.last.insert(key.clone(), *value).is_some(),
                _ => true,
            };
        }
    }
    all
}

impl Summary {
    /// Its two readings, at their times as nearly as the slices with samples tell.
    fn placed(&self, (start, end): Span, slices: &[Span]) -> [(i64, Reading); 2] {
        let within = || slices.iter().filter(|slice| slice.1 > start && slice.0 < end);
        let first = within().next().map_or(start, |slice| slice.0.max(start));
        let last = within().next_back().map_or(end, |slice| slice.1.min(end));
        [(first * 1000, self.first.clone()), (last * 1000, self.last.clone())]
    }
}

/// How much each counter rose from each reading to the next. One that is new began at 0.
fn rises(timeline: &[(i64, Reading)]) -> impl Iterator<Item = (i64, i64, Reading)> {
    let mut known = timeline.first().map(|(_, reading)| reading.clone()).unwrap_or_default();
    timeline.iter().zip(timeline.iter().skip(1)).map(move |((from, earlier), (to, later))| {
        if is_reset(earlier, later) {
            known.clear();
        }
        let rise = |(key, value): (&Key, &f64)| {
            let is_anew = |before: &f64| before > value && !earlier.contains_key(key);
            let before = known.get(key).copied().filter(|before| !is_anew(before)).unwrap_or_default();
            known.insert(key.clone(), value.max(before));
            (key.clone(), (value - before).max(0.0))
        };
        (*from, *to, later.iter().map(rise).collect())
    })
}

/// All are reset together, so those that fell speak for those that have already passed their old values. A slight fall
/// is a head that lost its last write, and taking that for a reset would count all of the past again.
fn is_reset(earlier: &Reading, later: &Reading) -> bool {
    let both = || later.iter().filter_map(|(key, after)| Some((earlier.get(key)?, after)));
    let fall: f64 = both().map(|(before, after)| (before - after).max(0.0)).sum();
    fall > both().map(|(before, _)| before).sum::<f64>() / 100.0
}

fn tally(asked: i64, spans: &[Span], timeline: &[(i64, Reading)]) -> Usage {
    let (mut all, mut by_bucket) = (Reading::new(), vec![Reading::new(); spans.len()]);
    for (from, to, rise) in rises(timeline) {
        // Two readings on the line between two buckets stand for samples on either side of it.
        let to = to.max(from + 1);
        let overlaps: Vec<i64> =
            spans.iter().map(|own| (to.min(own.1 * 1000) - from.max(own.0 * 1000)).max(0)).collect();
        let whole = overlaps.iter().sum::<i64>() as f64;
        for (bucket, overlap) in by_bucket.iter_mut().zip(overlaps).filter(|(_, overlap)| *overlap > 0) {
            add(bucket, &rise, overlap as f64 / whole);
        }
        add(&mut all, &rise, 1.0);
    }
    let names: BTreeSet<&String> = all.keys().map(|(user, _)| user).filter(|user| !user.is_empty()).collect();
    let own = |user: &String| UserHours { user: user.clone(), hours: held(&all, |other| other == user) };
    let mut users: Vec<UserHours> = names.into_iter().map(own).filter(|own| own.hours.held > 0.0).collect();
    users.sort_by(|a, b| b.hours.held.total_cmp(&a.hours.held));
    let bucket = |(&(start, end), seconds): (&Span, &Reading)| {
        let (hours, unheld) = split(seconds);
        Bucket { start, end, hours, unheld }
    };
    let history: Vec<Bucket> = spans.iter().zip(&by_bucket).map(bucket).collect();
    let (since, until) = spans.first().zip(spans.last()).map_or((asked, asked), |(first, last)| (first.0, last.1));
    let (total, unheld) = split(&all);
    Usage { asked, since, until, users, total, unheld, history }
}

fn add(sum: &mut Reading, rise: &Reading, share: f64) {
    rise.iter().for_each(|(key, seconds)| *sum.entry(key.clone()).or_default() += seconds * share);
}

fn held(seconds: &Reading, is_meant: impl Fn(&str) -> bool) -> Held {
    let mut sums = [0.0; STATES.len()];
    seconds.iter().filter(|((user, _), _)| is_meant(user)).for_each(|((_, state), own)| sums[*state] += own);
    let [used, idle, lost] = sums;
    let [held, used, idle, lost] = [used + idle + lost, used, idle, lost].map(|seconds| seconds / HOUR as f64);
    Held { held, used, idle, lost }
}

fn split(seconds: &Reading) -> (Held, Unheld) {
    let Held { idle, lost, .. } = held(seconds, str::is_empty);
    (held(seconds, |user| !user.is_empty()), Unheld { idle, lost })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Each reading as its hour, and the hours that each user has used.
    fn tallied(timeline: &[(i64, &[(&str, i64)])]) -> Usage {
        let counter = |(user, hours): &(&str, i64)| (((*user).to_owned(), 0), (hours * HOUR) as f64);
        let reading =
            |(hour, counters): &(i64, &[(&str, i64)])| (hour * HOUR * 1000, counters.iter().map(counter).collect());
        let spans = Vec::from_iter((0..4).map(|hour| (hour * HOUR, (hour + 1) * HOUR)));
        tally(0, &spans, &Vec::from_iter(timeline.iter().map(reading)))
    }

    fn by_user(usage: &Usage) -> Vec<(&str, f64)> {
        usage.users.iter().map(|own| (own.user.as_str(), own.hours.held)).collect()
    }

    #[test]
    fn a_newcomer_counts_from_zero_and_the_others_from_the_first_reading() {
        let usage = tallied(&[(0, &[("ann", 50), ("cy", 9)]), (4, &[("ann", 52), ("bo", 3), ("cy", 9)])]);
        assert_eq!(by_user(&usage), [("bo", 3.0), ("ann", 2.0)]);
    }

    #[test]
    fn one_counter_that_fell_tells_that_all_were_reset() {
        let usage = tallied(&[
            (0, &[("ann", 50), ("bo", 1), ("cy", 2)]),
            (2, &[("ann", 4), ("bo", 6)]),
            (4, &[("ann", 5), ("bo", 6), ("cy", 3)]),
        ]);
        assert_eq!(by_user(&usage), [("bo", 6.0), ("ann", 5.0), ("cy", 3.0)]);
    }

    #[test]
    fn a_counter_that_returns_lower_resets_no_other() {
        let usage = tallied(&[(0, &[("ann", 50), ("bo", 9)]), (1, &[("ann", 51)]), (2, &[("ann", 52), ("bo", 1)])]);
        assert_eq!(by_user(&usage), [("ann", 2.0), ("bo", 1.0)]);
    }

    #[test]
    fn a_slight_fall_is_no_reset_and_is_not_counted_twice() {
        let usage = tallied(&[(0, &[("ann", 500)]), (1, &[("ann", 504)]), (2, &[("ann", 503)]), (3, &[("ann", 507)])]);
        assert_eq!(by_user(&usage), [("ann", 7.0)]);
    }

    #[test]
    fn a_gap_is_spread_over_its_buckets() {
        let usage = tallied(&[(0, &[("ann", 0)]), (1, &[("ann", 8)]), (1, &[("ann", 9)]), (4, &[("ann", 15)])]);
        assert_eq!(Vec::from_iter(usage.history.iter().map(|bucket| bucket.hours.used)), [8.0, 3.0, 2.0, 2.0]);
    }

    proptest! {
        #[test]
        fn buckets_cover_the_time_and_are_few(since in 0..2_000_000_000i64, length in 1..366 * 24 * HOUR) {
            let spans = buckets(since, since + length);
            prop_assert_eq!((spans[0].0, spans[spans.len() - 1].1), (since, since + length));
            prop_assert!(spans.windows(2).all(|pair| pair[0].1 == pair[1].0));
            prop_assert!(spans.len() as i64 <= MOST_BUCKETS + 1 && summary_paths(&spans).len() <= 3);
        }

        /// Each step has its seconds, what each user adds, and whether the head's state is deleted first.
        #[test]
        fn the_totals_are_what_was_counted(
            steps in prop::collection::vec((1..100_000i64, any::<[u16; 3]>(), prop::bool::weighted(0.2)), 1..30),
        ) {
            let (mut time, mut counters, mut truth) = (0, Reading::new(), [0.0; 3]);
            let mut timeline = Vec::new();
            for (seconds, added, is_reset) in steps {
                if is_reset {
                    counters.clear();
                    timeline.push((time * 1000, Reading::from([((String::new(), 1), 0.0)])));
                } else if timeline.is_empty() {
                    timeline.push((0, Reading::new()));
                }
                *counters.entry((String::new(), 1)).or_default() += 1.0;
                for (state, added) in added.into_iter().enumerate().filter(|(_, added)| added % 2 == 1) {
                    *counters.entry((format!("user-{}", added % 3), state)).or_default() += f64::from(added);
                    truth[state] += f64::from(added);
                }
                time += seconds;
                timeline.push((time * 1000, counters.clone()));
            }
            let Usage { total, history, .. } = tally(0, &buckets(0, time), &timeline);
            prop_assert_eq!([total.used, total.idle, total.lost], truth.map(|seconds| seconds / 3600.0));
            prop_assert!((history.iter().map(|bucket| bucket.hours.held).sum::<f64>() - total.held).abs() < 1e-9);
        }
    }
}
