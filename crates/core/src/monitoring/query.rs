//! Questions to Prometheus's HTTP API, and its answers.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::jobs::ray::Answer;
use crate::{Code, Problem, tail};

/// Prints each answer, and a NUL after it. Arguments: HOST:PORT USER PASSWORD_FILE PATH...
pub const SCRIPT: &str = concat!(include_str!("../jobs/scripts/ray-http.sh"), include_str!("scripts/query.sh"));
pub const REPAIR: &str = "run `inspan up`, which sets monitoring up and repairs it";

#[derive(Debug, Clone, PartialEq)]
pub struct Series {
    labels: BTreeMap<String, String>,
    /// Milliseconds since 1970, and the value.
    pub points: Vec<(i64, f64)>,
}

impl Series {
    /// To Prometheus, a label that is empty is not there.
    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}

/// The path that asks for the time by Prometheus's own clock.
pub fn clock() -> String {
    format!("/api/v1/query?query={}", encoded("time()"))
}

/// The path that evaluates `query` once. Times are seconds since 1970.
pub fn at(query: &str, time: i64) -> String {
    format!("/api/v1/query?query={}&time={time}", encoded(query))
}

/// The path that evaluates `query` at `first`, and every `step` seconds up to `last`.
pub fn every(query: &str, first: i64, last: i64, step: i64) -> String {
    format!("/api/v1/query_range?query={}&start={first}&end={last}&step={step}", encoded(query))
}

fn encoded(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    text.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

type Point = (f64, String);

/// From the answer to [`clock`], in whole seconds that are not earlier.
pub fn time(answer: &str) -> Result<i64, Problem> {
    let (time, _): Point = result(answer)?;
    Some(time.ceil() as i64).filter(|time| (0..1 << 40).contains(time)).ok_or_else(|| unreadable("its clock is wrong"))
}

/// From an answer with a range of values for each series. A value that is no number is left out.
pub fn series(answer: &str) -> Result<Vec<Series>, Problem> {
    #[derive(Deserialize)]
    struct Written {
        metric: BTreeMap<String, String>,
        values: Vec<Point>,
    }
    let point = |(time, value): Point| {
        let value = value.parse().ok().filter(|value: &f64| value.is_finite())?;
        (0.0..1e12).contains(&time).then_some(((time * 1000.0).round() as i64, value))
    };
    let read = |own: Written| Series { labels: own.metric, points: own.values.into_iter().filter_map(point).collect() };
    Ok(result::<Vec<Written>>(answer)?.into_iter().map(read).collect())
}

fn result<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
    #[derive(Deserialize)]
    struct Body<T> {
        data: Data<T>,
    }
    #[derive(Deserialize)]
    struct Data<T> {
        result: T,
    }
    let Answer { status, body } = Answer::parse(text).ok_or_else(|| unreadable("it is not HTTP"))?;
    match status {
        200 => serde_json::from_str(body).map(|body: Body<T>| body.data.result).map_err(unreadable),
        401 => Err(Problem::new(Code::Denied, "Prometheus refuses the password that the head has for it", REPAIR)),
        // It says so while it replays its log after a start, and of a query that took too long.
        503 => Err(Problem::new(Code::NotReady, refusal(status, body), "ask again in a minute")),
        _ => Err(Problem::new(Code::CommandFailed, refusal(status, body), "ask for a shorter time")),
    }
}

fn refusal(status: u16, body: &str) -> String {
    format!("Prometheus answered {status}: {}", tail(body, 1))
}

pub(super) fn unreadable(why: impl ToString) -> Problem {
    let cause = format!("Prometheus's answer cannot be read: {}", tail(&why.to_string(), 1));
    Problem::new(Code::Unreadable, cause, format!("ask again; if it lasts, {REPAIR}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn answer(result: &serde_json::Value) -> String {
        format!("HTTP/1.0 200 OK\r\n\r\n{}\n", json!({ "status": "success", "data": { "result": result } }))
    }

    #[test]
    fn each_refusal_has_its_code() {
        let code = |text: &str| series(text).unwrap_err().code;
        assert_eq!(code("HTTP/1.0 401 Unauthorized\r\n\r\nUnauthorized\n"), Code::Denied);
        assert_eq!(code("HTTP/1.0 503 Service Unavailable\r\n\r\nService Unavailable"), Code::NotReady);
        assert_eq!(code("HTTP/1.0 422 Unprocessable Entity\r\n\r\n{}"), Code::CommandFailed);
        assert_eq!(code("SSH-2.0-OpenSSH\r\n"), Code::Unreadable);
    }

    proptest! {
        #[test]
        fn an_answer_is_read_whole_or_not_at_all(
            user in any::<String>(),
            points in prop::collection::vec((0..4_000_000_000_000i64, any::<u32>()), 0..5),
            cut in any::<prop::sample::Index>(),
        ) {
            let written = points.iter().map(|(time, value)| json!([*time as f64 / 1000.0, value.to_string()]));
            let values: Vec<_> = written.chain([json!([1, "NaN"]), json!([2, "+Inf"])]).collect();
            let text = answer(&json!([{ "metric": { "user": user }, "values": values }]));
            let read = series(&text).unwrap();
            prop_assert_eq!([read[0].label("user"), read[0].label("node")], [&user, ""]);
            prop_assert_eq!(&read[0].points, &Vec::from_iter(points.iter().map(|own| (own.0, f64::from(own.1)))));
            prop_assert!(series(&text[..text.floor_char_boundary(cut.index(text.len() - 1))]).is_err());
        }
    }
}
