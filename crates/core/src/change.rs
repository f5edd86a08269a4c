//! A plan as the user sees it, in text and in JSON.

use std::fmt::Write;

use serde::{Serialize, Serializer};
use serde_json::json;
use similar::TextDiff;

use crate::group::alike;
use crate::text::Text;
use crate::{Choice, Subject, Work, counted, hostlist, printable};

/// How many different versions of one file's diff the text shows.
const DIFFS_SHOWN: usize = 3;
/// A file that lists a thousand nodes has more lines than anyone reads.
const LONG_DIFF: usize = 160;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub target: Subject,
    pub resource: String,
    pub action: Action,
    pub detail: String,
    pub harm: Option<Harm>,
    pub diff: Option<Diff>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Install,
    Create,
    Update,
    Run,
    Start,
    Restart,
    Stop,
    Restore,
    Remove,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Harm {
    /// With the ids of the jobs.
    EndsWork(Vec<String>),
    /// With the reason why nobody can tell.
    MayEndWork(String),
    DeletesData(String),
}

/// A unified diff, worked out only when it is shown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diff {
    old: Text,
    new: Text,
    context: usize,
}

impl Change {
    pub fn new(target: Subject, resource: &str, action: Action, detail: impl Into<String>) -> Self {
        Self { target, resource: resource.to_owned(), action, detail: detail.into(), harm: None, diff: None }
    }
}

impl Diff {
    pub fn of_file(old: &[u8], new: impl Into<Text>) -> Self {
        Self { old: Text::lossy(old), new: new.into(), context: 2 }
    }

    /// Without context: the other lines are someone else's, and may be secret.
    pub(crate) fn of_block(old: &[u8], new: &[u8]) -> Self {
        Self { context: 0, ..Self::of_file(old, Text::lossy(new)) }
    }

    fn text(&self) -> String {
        let diff = TextDiff::from_lines(&*self.old, &*self.new);
        printable(&diff.unified_diff().context_radius(self.context).to_string())
    }
}

impl Harm {
    /// Of a change that ends whatever `work` is.
    pub fn ending(work: &Work) -> Option<Self> {
        match work {
            Work::Idle => None,
            Work::Running(jobs) => Some(Self::EndsWork(jobs.clone())),
            Work::Unknown(why) => Some(Self::MayEndWork(why.clone())),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::EndsWork(jobs) => {
                let more = if jobs.len() > 5 { ", ..." } else { "" };
                format!("ends {} ({}{more})", counted(jobs.len(), "job"), jobs[..jobs.len().min(5)].join(", "))
            }
            Self::MayEndWork(why) => format!("may end jobs, which cannot be listed: {why}"),
            Self::DeletesData(what) => format!("deletes {what}"),
        }
    }
}

impl Serialize for Change {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let value = json!({
            "target": self.target,
            "resource": self.resource,
            "action": self.action.word(),
            "destructive": self.harm.is_some(),
            "harm": self.harm.as_ref().map(Harm::describe),
            "detail": self.detail,
            "diff": self.diff.as_ref().map(Diff::text),
        });
        value.serialize(serializer)
    }
}

/// One line for each change, with the nodes that share it folded together.
pub fn describe(changes: &[Change], with_diffs: bool) -> String {
    let mut text = String::new();
    for group in alike(changes, |a, b| {
        (&a.resource, a.action, &a.detail, &a.harm) == (&b.resource, b.action, &b.detail, &b.harm)
    }) {
        let first = group[0];
        let detail = if first.detail.is_empty() { String::new() } else { format!(": {}", first.detail) };
        let harm = first.harm.as_ref().map(|harm| format!("  DESTRUCTIVE: {}", harm.describe())).unwrap_or_default();
        let _ = writeln!(text, "{:<7} {} on {}{detail}{harm}", first.action.word(), first.resource, nodes(&group));
        let versions =
            alike(group.into_iter().filter(|change| with_diffs && change.diff.is_some()), |a, b| a.diff == b.diff);
        for version in versions.iter().take(DIFFS_SHOWN) {
            if versions.len() > 1 {
                let _ = writeln!(text, "    {}:", nodes(version));
            }
            let diff = version[0].diff.as_ref().map(Diff::text).unwrap_or_default();
            let count = diff.lines().count();
            let shown = if count > LONG_DIFF { LONG_DIFF / 2 } else { count };
            for line in diff.lines().take(shown) {
                let _ = writeln!(text, "      {}", line.trim_end());
            }
            if shown < count {
                let _ = writeln!(text, "      and {} more lines, which `plan --json` has", count - shown);
            }
        }
        if versions.len() > DIFFS_SHOWN {
            let _ = writeln!(text, "    and {} more, which `plan --json` has", versions.len() - DIFFS_SHOWN);
        }
    }
    text
}

fn nodes(changes: &[&Change]) -> String {
    hostlist::fold(changes.iter().map(|change| change.target.to_string()))
}
