//! Which jobs a listing shows.

use super::{Job, JobState};

/// What is left empty matches every job.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filter {
    pub user: Option<String>,
    pub states: Vec<JobState>,
    /// A part of the job's name.
    pub name: Option<String>,
    /// Leaves out the jobs that had ended by then, in seconds since 1970.
    pub since: Option<i64>,
    /// Only so many of the newest that match.
    pub last: Option<usize>,
}

impl Filter {
    /// Keeps the order.
    pub fn apply(&self, mut jobs: Vec<Job>) -> Vec<Job> {
        jobs.retain(|job| {
            (self.user.is_none() || job.user == self.user)
                && (self.states.is_empty() || self.states.contains(&job.state))
                && self.name.as_ref().is_none_or(|part| job.name.contains(part))
                && (!job.state.is_over() || job.ended.or(job.submitted) >= self.since)
        });
        jobs.split_off(self.last.map_or(0, |last| jobs.len().saturating_sub(last)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_condition_must_hold() {
        let job = |id: &str, user: &str, name: &str, state, ended| Job {
            id: id.into(),
            user: Some(user.into()),
            name: name.into(),
            state,
            ended,
            ..Job::default()
        };
        let jobs = vec![
            job("1", "ana", "train.py", JobState::Failed, Some(10)),
            job("2", "cleo", "train.py", JobState::Running, None),
            job("3", "cleo", "eval.py", JobState::Succeeded, Some(30)),
        ];
        let ids = |filter: Filter| filter.apply(jobs.clone()).into_iter().map(|job| job.id).collect::<String>();
        assert_eq!(ids(Filter::default()), "123");
        assert_eq!(ids(Filter { user: Some("cleo".into()), name: Some("train".into()), ..Filter::default() }), "2");
        assert_eq!(ids(Filter { states: vec![JobState::Failed, JobState::Running], ..Filter::default() }), "12");
        assert_eq!(ids(Filter { since: Some(20), ..Filter::default() }), "23");
        assert_eq!(ids(Filter { name: Some("train".into()), last: Some(1), ..Filter::default() }), "2");
    }
}
