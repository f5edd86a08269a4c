//! Jobs, in the same terms whatever runs them.

pub mod array;
mod filter;
pub mod free;
pub mod hang;
pub mod index;
pub mod python;
pub mod queue;
pub mod ray;
pub mod record;
pub mod sbatch;

use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};
use utoipa::ToSchema;

pub use self::array::Array;
pub use self::filter::Filter;
pub use self::queue::{HISTORY_FORMAT, QUEUE_FORMAT, Queued, SlurmNode};
pub use self::ray::MAX_WORKDIR_BYTES;
pub use self::sbatch::Placement;
use crate::{Code, Problem, counted, join};

/// Prints the launcher variables of one task. It is Slurm's `TaskProlog` too.
pub const LAUNCHERS: &str = concat!(include_str!("scripts/address.sh"), include_str!("scripts/launchers.sh"));
/// Defines `address_of`.
pub const ADDRESS_OF: &str = include_str!("scripts/address.sh");
/// Defines `choose_container`, which needs `fail`.
pub const CONTAINER: &str = include_str!("scripts/container.sh");
/// Defines `become_member`.
pub const MEMBER: &str = include_str!("scripts/member.sh");
/// Defines `ray_http`.
pub const RAY_HTTP: &str = include_str!("scripts/ray-http.sh");
/// Defines `ray_nodes`, which needs `ray_http`.
pub const RAY_NODES: &str = include_str!("scripts/ray-nodes.sh");
/// Perl that prints the hosts that do not answer.
pub const SILENT_HOSTS: &str = include_str!("scripts/silent.pl");

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, ToSchema, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum JobState {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct Job {
    pub id: String,
    pub name: String,
    pub state: JobState,
    pub exit_code: Option<i32>,
    /// Why it waits, what is wrong while it runs, or why it ended other than by itself.
    pub detail: String,
    /// The login that submitted it.
    pub user: Option<String>,
    /// How many it has or waits for.
    pub nodes: Option<u32>,
    /// The nodes that it was given, that of rank 0 first. Of a Ray job, only the driver's.
    pub nodelist: Vec<String>,
    /// On all its nodes together.
    pub gpus: Option<u32>,
    /// Where it starts, and so leaves its results.
    pub folder: Option<String>,
    /// Seconds since 1970, by the cluster's clock.
    pub submitted: Option<i64>,
    pub started: Option<i64>,
    pub ended: Option<i64>,
}

impl JobState {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }

    pub fn of_exit(code: i32) -> Self {
        if code == 0 { Self::Succeeded } else { Self::Failed }
    }
}

impl Job {
    /// What `run` exits with: never 0 for a job that did not succeed.
    pub fn exit_status(&self) -> u8 {
        match (self.state, self.exit_code.and_then(|code| u8::try_from(code).ok())) {
            (JobState::Succeeded, _) => 0,
            (_, Some(code @ 1..)) => code,
            _ => 1,
        }
    }
}

/// The ids of those that have not ended.
pub fn unfinished(jobs: impl IntoIterator<Item = Job>) -> Vec<String> {
    jobs.into_iter().filter(|job| !job.state.is_over()).map(|job| job.id).collect()
}

/// The one to which something happened last: a long job that has just ended is later than one that came after it.
pub fn latest(jobs: Vec<Job>) -> Option<Job> {
    jobs.into_iter().max_by_key(|job| job.ended.max(job.submitted))
}

/// The program and arguments for what the user typed. One word is a line of shell, as for `ssh`.
pub fn argv(words: &[String]) -> Vec<String> {
    if let [line] = words { vec!["bash".into(), "-c".into(), line.clone()] } else { words.to_vec() }
}

/// [`argv`] as one line of shell.
pub fn command_line(words: &[String]) -> String {
    if let [line] = words { line.clone() } else { join(words) }
}

/// The words that start `words`, a script and its arguments, under `torchrun` on one of a job's nodes.
pub fn under_torchrun(words: &[String]) -> Vec<String> {
    let launcher = ["sh", "-c", include_str!("scripts/torchrun.sh"), "inspan"].map(str::to_owned);
    if let [line] = words { vec![format!("exec {} {line}", join(launcher))] } else { [&launcher, words].concat() }
}

/// A name for a job that was given none: its script, or else its program. Arguments may be private, and stay out.
pub fn default_name(words: &[String]) -> String {
    let mut words = words.iter().flat_map(|word| word.split_whitespace()).filter(|word| !word.contains('='));
    let program = words.next().unwrap_or_default();
    let script = words.find(|word| word.ends_with(".py") || word.ends_with(".sh")).unwrap_or(program);
    let plain = script.rsplit('/').next().unwrap_or_default().chars();
    let name: String = plain.filter(|c| c.is_ascii_alphanumeric() || "._-".contains(*c)).take(40).collect();
    if name.is_empty() { "job".to_owned() } else { name }
}

/// The GPUs that each of `nodes` nodes gets: as asked, or else as many as that many nodes have.
///
/// `available` has one count for each node of `place`.
pub fn fit(available: &[u32], nodes: u32, gpus: Option<u32>, place: &str) -> Result<u32, Problem> {
    let mut counts = available.to_vec();
    counts.sort_unstable_by(|one, other| other.cmp(one));
    let Some(most) = counts.get((nodes as usize).saturating_sub(1)).copied() else {
        let cause = format!("{nodes} nodes are asked for, but {place} has {}", counts.len());
        return Err(Problem::new(Code::DoesNotFit, cause, format!("ask for at most {}", counts.len())));
    };
    match gpus {
        Some(gpus) if gpus > most => {
            let able = counted(counts.iter().filter(|count| **count >= gpus).count(), "node");
            let asked = format!("{} on each of {}", counted(gpus as usize, "GPU"), counted(nodes as usize, "node"));
            let cause = format!("the job asks for {asked}, but {place} has {able} with that many");
            Err(Problem::new(Code::DoesNotFit, cause, format!("ask for at most {most} a node")))
        }
        gpus => Ok(gpus.unwrap_or(most)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_held_against_mixed_nodes() {
        let fit = |nodes, gpus| fit(&[0, 8, 4, 8], nodes, gpus, "it").map_err(|problem| problem.cause);
        assert_eq!([fit(1, None), fit(3, None), fit(4, None), fit(2, Some(1))], [8, 4, 0, 1].map(Ok));
        assert!(fit(5, None).unwrap_err().contains("it has 4"));
        assert!(fit(3, Some(8)).unwrap_err().contains("has 2 nodes with that many"));
    }

    #[test]
    fn a_name_holds_no_argument() {
        let name = |words: &[&str]| default_name(&words.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>());
        assert_eq!(name(&["python", "-u", "src/train.py", "--key", "secret"]), "train.py");
        assert_eq!(name(&["TOKEN=secret /bin/echo hello"]), "echo");
        assert_eq!(name(&["|"]), "job");
    }
}
