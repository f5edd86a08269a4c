//! Why a command could not do its work.

use std::fmt;
use std::path::Path;

use inspan_core::spec::FileError;
use inspan_core::{Code, Kind, Problem, group, hostlist, tail};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub enum Error {
    File(Box<FileError>),
    /// Never empty.
    Problems(Vec<Problem>),
}

impl Error {
    pub fn new(code: Code, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Problem::new(code, cause, fix).into()
    }

    pub fn usage(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Problem::invalid(cause, fix).into()
    }

    /// This target or stack has no such thing.
    pub fn unsupported(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Code::Unsupported, cause, fix)
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.problems().iter().all(|problem| problem.kind == kind)
    }

    pub fn problems(&self) -> &[Problem] {
        match self {
            Self::File(error) => std::slice::from_ref(&error.problem),
            Self::Problems(problems) => problems,
        }
    }

    pub fn causes(&self) -> String {
        self.problems().iter().map(|problem| &*problem.cause).collect::<Vec<_>>().join("\n")
    }

    pub fn first_line(&self) -> String {
        self.causes().lines().next().unwrap_or_default().to_owned()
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
        if let Self::File(error) = self {
            return write!(f, "error: {error}");
        }
        // Forty hosts with one trouble need its fix once.
        let groups = group::alike(self.problems(), |a, b| (a.code, &a.fix) == (b.code, &b.fix));
        f.write_str(&groups.iter().map(|group| describe(group)).collect::<Vec<_>>().join("\n"))
    }
}

fn describe(problems: &[&Problem]) -> String {
    let (shown, rest) = problems.split_at(if problems.len() > group::FEW { 3 } else { problems.len() });
    let mut text: String = shown.iter().map(|problem| format!("error: {}\n", problem.cause)).collect();
    if !rest.is_empty() {
        let hosts = tail(&hostlist::fold(rest.iter().filter_map(|problem| problem.subject.as_ref())), 1);
        let on = if hosts.is_empty() { hosts } else { format!(", on {hosts}") };
        text += &format!("error: {} more of that kind{on}; --json has them all\n", rest.len());
    }
    format!("{text}  fix: {}\n  code: {}", problems[0].fix, <&str>::from(problems[0].code))
}

impl std::error::Error for Error {}

/// For `map_err` on a file of the operator's machine.
pub(crate) fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Problem {
    move |error| {
        let fix = "check that path's permissions and free space";
        Problem::new(Code::LocalFailure, format!("{}: {error}", path.display()), fix)
    }
}
