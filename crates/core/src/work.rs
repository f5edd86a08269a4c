//! Whether anything is running or queued. Only a scheduler that answered may say `Idle`.

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Work {
    #[default]
    Idle,
    /// The names of the jobs, running or queued. Never empty.
    Running(Vec<String>),
    /// Why the scheduler could not be asked. It needs `--force`, as running work does.
    Unknown(String),
}

impl Work {
    pub fn of(jobs: impl IntoIterator<Item = String>) -> Self {
        let mut seen = std::collections::BTreeSet::new();
        let jobs: Vec<String> = jobs.into_iter().filter(|job| seen.insert(job.clone())).collect();
        if jobs.is_empty() { Self::Idle } else { Self::Running(jobs) }
    }

    /// Of a scheduler that cannot be asked: idle only if the node itself shows no trace of a job.
    pub fn unheard(why: &str, traces: impl IntoIterator<Item = String>) -> Self {
        let Self::Running(jobs) = Self::of(traces) else { return Self::Idle };
        let more = if jobs.len() > 10 { ", ..." } else { "" };
        Self::Unknown(format!("{why}, and the node has traces of {}{more}", jobs[..jobs.len().min(10)].join(", ")))
    }

    /// Both together. Known jobs are named in preference to a doubt.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Running(first), Self::Running(second)) => Self::of(first.into_iter().chain(second)),
            (Self::Idle, other) | (Self::Unknown(_), other @ Self::Running(_)) => other,
            (first, _) => first,
        }
    }
}

impl FromIterator<Self> for Work {
    fn from_iter<T: IntoIterator<Item = Self>>(all: T) -> Self {
        all.into_iter().fold(Self::Idle, Self::and)
    }
}
