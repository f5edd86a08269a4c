//! Printing that a closed pipe cannot turn into a crash in the middle of an install.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use comfy_table::{Table, presets};
use inspan_core::Suggestions;
use serde::Serialize;
use serde_json::Value;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::{fmt, prelude::*};

use crate::subject;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    /// A command's result.
    pub fn show(self, value: &impl Serialize, text: impl FnOnce() -> String) {
        match self {
            Self::Text => print(text()),
            Self::Json => print(format_args!("{:#}\n", json(value))),
        }
    }

    /// A result that is in inspan's own words, and may suggest commands.
    pub fn advise(self, value: &impl Serialize, text: impl FnOnce() -> String) {
        self.show(value, || subject::completed(text()));
    }
}

pub fn json(value: &impl Serialize) -> Value {
    let mut value = serde_json::json!(value);
    if Suggestions::are_in(&value.to_string()) {
        subject::suggestions().complete_json(&mut value);
    }
    value
}

pub fn print(text: impl Display) {
    let mut stdout = std::io::stdout().lock();
    if let Err(error) = write!(stdout, "{text}").and_then(|()| stdout.flush())
        && error.kind() != ErrorKind::BrokenPipe
    {
        tell(format_args!("error: the result could not be written: {error}"));
        std::process::exit(crate::PROBLEM.into());
    }
}

/// A line for the person, not for a program that reads the result.
pub fn tell(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", subject::completed(line.to_string()));
}

/// Only inspan's own traces: a library's may hold a token.
pub fn trace(verbosity: u8) {
    let level = [LevelFilter::OFF, LevelFilter::INFO, LevelFilter::DEBUG][usize::from(verbosity.min(2))];
    let lines = fmt::layer().with_writer(std::io::stderr).with_target(false).with_timer(fmt::time::uptime());
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("inspan", level)).init();
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.lines().map(|line| format!("{}\n", line.trim_end())).collect()
}

pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}
