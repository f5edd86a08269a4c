//! `usage`.

use std::time::Duration;

use clap::Args;
use inspan_core::monitoring::usage::{Bucket, Held, Usage};
use inspan_core::{duration, without_controls};
use inspan_engine::{Definition, Result};

use crate::output::{Format, table};

/// A history that misses less than this, at either end, is as long as was asked.
const SLACK_SECONDS: i64 = 120;
const MOST_ROWS: usize = 16;

#[derive(Args)]
pub struct Options {
    /// The cluster's name, or the path of its file
    name: String,
    /// How far back to look, as in 90m, 12h or 30d
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = duration::parse)]
    since: Duration,
}

pub async fn run(Options { name, since }: Options, format: Format) -> Result<u8> {
    let usage = Definition::find(&name)?.monitor().await?.usage(since).await?;
    format.advise(&usage, || describe(&usage, usage.asked + since.as_secs() as i64));
    Ok(0)
}

fn describe(usage: &Usage, now: i64) -> String {
    let Usage { asked, since, until, users, total, unheld, history } = usage;
    if history.is_empty() {
        return format!("Nothing has been recorded since {} UTC.\n", duration::moment(*asked));
    }
    let [from, to] = [*since, *until].map(duration::moment);
    let mut text = format!("GPU-hours from {from} to {to} UTC\n");
    if since - asked > SLACK_SECONDS {
        text += &format!("The history goes back only {}.\n", duration::rough(now - since));
    }
    if now - until > SLACK_SECONDS {
        text +=
            &format!("Nothing has been recorded for the last {}; see `inspan status`.\n", duration::rough(now - until));
    }
    let row = |name: &str, Held { held, used, idle, lost }: Held| {
        [without_controls(name).replace(['\n', '\t'], " "), hours(held), hours(used), hours(idle), hours(lost)]
    };
    let no_job = ["(no job)".to_owned(), "-".to_owned(), "-".to_owned(), hours(unheld.idle), hours(unheld.lost)];
    let rows = users.iter().map(|own| row(&own.user, own.hours)).chain([row("(total)", *total), no_job]);
    let by_user = table(["USER", "HELD", "USED", "IDLE", "LOST"], rows);

    let row = |run: &[Bucket]| {
        let sum = |part: fn(&Bucket) -> f64| hours(run.iter().map(part).sum());
        let [held, used] = [sum(|own| own.hours.held), sum(|own| own.hours.used)];
        let [idle, lost] = [sum(|own| own.hours.idle), sum(|own| own.hours.lost)];
        let [free, out] = [sum(|own| own.unheld.idle), sum(|own| own.unheld.lost)];
        [duration::moment(run[0].start), held, used, idle, lost, free, out]
    };
    let over_time = table(["FROM", "HELD", "USED", "IDLE", "LOST", "FREE", "OUT"], runs(history).map(row));
    format!("{text}\n{by_user}\n{over_time}FREE and OUT are the GPUs of no job: idle, and out of service.\n")
}

/// Few enough to read, and cut at round times.
fn runs(history: &[Bucket]) -> impl Iterator<Item = &[Bucket]> {
    let length = history.last().zip(history.first()).map_or(0, |(last, first)| last.end - first.start);
    let steps = [60, 300, 900, 3600, 3 * 3600, 12 * 3600];
    let step = steps.into_iter().find(|step| step * MOST_ROWS as i64 >= length).unwrap_or(86_400);
    history.chunk_by(move |a, b| a.start / step == b.start / step)
}

fn hours(amount: f64) -> String {
    format!("{amount:.2}")
}
