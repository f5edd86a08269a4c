//! Why a command could not do its work.

use std::fmt;
use std::path::Path;

use inspan_core::problem::{Problem, tail};
use inspan_core::spec::FileError;
use inspan_core::{group, hostlist};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub enum Error {
    File(Box<FileError>),
    /// The request itself was wrong, and asking again will not help.
    Usage(Problem),
    /// Something is wrong with the machines. Never empty.
    Problems(Vec<Problem>),
}

impl Error {
    pub fn usage(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Usage(Problem::new(cause, fix))
    }

    pub(crate) fn unless_empty(problems: Vec<Problem>) -> Result<()> {
        if problems.is_empty() { Ok(()) } else { Err(Self::Problems(problems)) }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Problems(vec![problem])
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::File(Box::new(error))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problems = match self {
            Self::File(error) => return write!(f, "error: {error}"),
            Self::Usage(problem) => std::slice::from_ref(problem),
            Self::Problems(problems) => problems,
        };
        // Forty hosts with one trouble need its fix once.
        let groups = group::alike(problems, |a, b| a.fix == b.fix);
        f.write_str(&groups.iter().map(|group| describe(group)).collect::<Vec<_>>().join("\n"))
    }
}

fn describe(problems: &[&Problem]) -> String {
    let (shown, rest) = problems.split_at(if problems.len() > group::FEW { 3 } else { problems.len() });
    let mut text: String = shown.iter().map(|problem| format!("error: {}\n", problem.cause)).collect();
    if !rest.is_empty() {
        let subjects = rest.iter().filter_map(|problem| problem.cause.split_once(": ")).map(|(subject, _)| subject);
        let hosts = tail(&hostlist::fold(subjects.filter(|subject| !subject.contains(' '))), 1);
        let on = if hosts.is_empty() { hosts } else { format!(", on {hosts}") };
        text += &format!("error: {} more of that kind{on}; --json has them all\n", rest.len());
    }
    format!("{text}  fix: {}", problems[0].fix)
}

impl std::error::Error for Error {}

/// For `map_err` on a file of the operator's machine.
pub(crate) fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Problem {
    move |error| Problem::new(format!("{}: {error}", path.display()), "check that path's permissions and free space")
}
