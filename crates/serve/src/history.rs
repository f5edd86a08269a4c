//! Reads a cluster's history while it grows. An event's id is the offset just after its line.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use inspan_core::Suggestions;
use inspan_engine::Store;
use serde_json::Value;

const EVENTS_AT_ONCE: usize = 500;
/// Far more than one `up` of the largest cluster writes.
const SEARCHED_BYTES: u64 = 32 << 20;

pub fn length(store: &Store) -> u64 {
    store.history().metadata().map_or(0, |found| found.len())
}

/// Whole lines from `offset` on, each with the offset after it. A history that cannot be read has none.
fn lines(store: &Store, mut offset: u64) -> impl Iterator<Item = (u64, Vec<u8>)> {
    let file = File::open(store.history()).and_then(|mut file| file.seek(SeekFrom::Start(offset)).map(|_| file));
    let mut reader = file.ok().map(|file| BufReader::new(file.take(SEARCHED_BYTES)));
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        offset += reader.as_mut()?.read_until(b'\n', &mut line).ok()? as u64;
        line.ends_with(b"\n").then_some((offset, line))
    })
}

/// The next events as a stream has them, and where to go on. A torn line, or the rest of one, is skipped.
pub fn events_after(store: &Store, suggestions: &Suggestions, mut offset: u64) -> (String, u64) {
    let mut text = String::new();
    for (end, line) in lines(store, offset).take(EVENTS_AT_ONCE) {
        offset = end;
        if let Ok(mut event @ Value::Object(_)) = serde_json::from_slice(&line) {
            for key in ["text", "log"] {
                if let Some(Value::String(said)) = event.get_mut(key) {
                    *said = suggestions.complete(said);
                }
            }
            text.push_str(&format!("id: {end}\ndata: {event}\n\n"));
        }
    }
    (text, offset)
}

/// Where the latest `up` or `down` begins.
pub fn latest_start(store: &Store) -> u64 {
    let from = length(store).saturating_sub(SEARCHED_BYTES);
    let is_start = |line: &[u8]| {
        line.windows(7).any(|word| word == b"\"began\"")
            && serde_json::from_slice::<Value>(line).is_ok_and(|event| event["event"] == "began")
    };
    lines(store, from).filter(|(_, line)| is_start(line)).last().map_or(from, |(end, line)| end - line.len() as u64)
}
