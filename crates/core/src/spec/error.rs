//! How a mistake in a cluster file is shown.

use std::fmt;

use serde::Serialize;

use super::Fault;
use crate::{Code, Problem, printable};

const SHOWN_CHARACTERS: usize = 160;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FileError {
    pub file: String,
    pub line: u64,
    pub column: u64,
    #[serde(flatten)]
    pub problem: Problem,
    #[serde(skip)]
    source_line: String,
}

impl FileError {
    pub(super) fn new(path: &str, text: &str, fault: Fault) -> Self {
        let shorten =
            |text: &str, limit: usize| printable(text).replace('\t', " ").chars().take(limit).collect::<String>();
        let source_line = text.lines().nth(fault.line.saturating_sub(1) as usize).unwrap_or_default();
        let (cause, fix) = (shorten(&fault.problem.cause, 400), shorten(&fault.problem.fix, 400));
        let problem = Problem::new(Code::InvalidFile, cause, fix);
        let source_line = shorten(source_line, SHOWN_CHARACTERS);
        Self { file: path.to_owned(), line: fault.line, column: fault.column, problem, source_line }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}:{}:{}: {}", self.file, self.line, self.column, self.problem.cause)?;
        if !self.source_line.is_empty() {
            let column = (self.column as usize).min(SHOWN_CHARACTERS);
            writeln!(f, "{:>5} | {}", self.line, self.source_line)?;
            writeln!(f, "      | {:>column$}", "^")?;
        }
        write!(f, "  fix: {}", self.problem.fix)
    }
}

impl std::error::Error for FileError {}
