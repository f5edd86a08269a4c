//! What Slurm says of its jobs and nodes.

use super::{Job, JobState};
use crate::jobs::Placement;
use crate::{Code, Problem, nearest, printable};

/// For `squeue -O`. Free text is last. Times are wanted as seconds since 1970.
pub const QUEUE_FORMAT: &str =
    "JobArrayID:|,State:|,exit_code:|,TimeLeft:|,SubmitTime:|,EndTime:|,Reason:|,Command:|,Name:";
/// For `sinfo -N -o`.
pub const NODE_FORMAT: &str = "%N|%P|%T|%G|%f";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Queued {
    pub id: String,
    /// As Slurm spells it.
    pub state: String,
    /// As `wait` reports it.
    status: i32,
    pub time_left: String,
    submitted: Option<i64>,
    /// A forecast, until it has ended.
    end: Option<i64>,
    pub reason: String,
    pub script: String,
    name: String,
}

impl Queued {
    pub fn parse(text: &str) -> Vec<Self> {
        let entry = |line: &str| {
            let fields: Vec<String> = line.splitn(9, '|').map(|field| printable(field.trim())).collect();
            let [id, state, status, time_left, submitted, end, reason, script, name] = fields.try_into().ok()?;
            let (submitted, end) = (submitted.parse().ok(), end.parse().ok());
            Some(Self { id, state, status: wait_status(&status)?, time_left, submitted, end, reason, script, name })
        };
        text.lines().filter_map(entry).collect()
    }

    /// `up` runs one on each node.
    pub fn is_proof(&self) -> bool {
        self.name == "inspan-proof"
    }

    pub fn job(&self) -> Job {
        let (state, detail) = match self.state.as_str() {
            "PENDING" if self.reason == "None" => (JobState::Pending, ""),
            "PENDING" | "REQUEUED" | "REQUEUE_HOLD" | "SPECIAL_EXIT" => (JobState::Pending, &*self.reason),
            state => ending(state).unwrap_or((JobState::Running, "")),
        };
        let code = if self.status & 0x7f == 0 { (self.status >> 8) & 0xff } else { 128 + (self.status & 0x7f) };
        let ended_itself = matches!(self.state.as_str(), "COMPLETED" | "FAILED");
        Job {
            id: self.id.clone(),
            name: self.name.clone(),
            state,
            exit_code: ended_itself.then_some(code),
            detail: detail.to_owned(),
            submitted: self.submitted,
            ended: self.end.filter(|_| state.is_over()),
            ..Job::default()
        }
    }
}

/// What one of Slurm's final states means.
pub(super) fn ending(state: &str) -> Option<(JobState, &'static str)> {
    Some(match state {
        "COMPLETED" => (JobState::Succeeded, ""),
        "CANCELLED" => (JobState::Cancelled, ""),
        "FAILED" => (JobState::Failed, ""),
        "TIMEOUT" | "DEADLINE" => (JobState::Failed, "it reached its time limit"),
        "OUT_OF_MEMORY" => (JobState::Failed, "it ran out of memory"),
        "NODE_FAIL" | "BOOT_FAIL" => (JobState::Failed, "a node failed"),
        "PREEMPTED" => (JobState::Failed, "it was preempted"),
        _ => return None,
    })
}

/// Older releases print the status itself, and 24.11 prints `CODE:SIGNAL`.
fn wait_status(text: &str) -> Option<i32> {
    match text.split_once(':') {
        Some((code, signal)) => Some(i32::from(code.parse::<u8>().ok()?) << 8 | i32::from(signal.parse::<u8>().ok()?)),
        None => text.parse().ok(),
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SlurmNode {
    pub name: String,
    /// The default one ends in `*`.
    partition: String,
    pub state: String,
    pub gpus: u32,
    features: String,
}

impl SlurmNode {
    /// One for each node and partition.
    pub fn parse(text: &str) -> Vec<Self> {
        let node = |line: &str| {
            let fields: Vec<String> = line.splitn(5, '|').map(|field| printable(field.trim())).collect();
            let [name, partition, state, gres, features] = fields.try_into().ok()?;
            Some(Self { name, partition, state, gpus: gpus_in(&gres), features })
        };
        text.lines().filter_map(node).collect()
    }

    /// Whether Slurm would start a job there once it is free. Nodes that are powered down to save energy count.
    pub fn is_usable(&self) -> bool {
        let broken = ["down", "drain", "fail", "inval", "maint", "future", "unk"];
        !self.state.ends_with('*') && !broken.iter().any(|word| self.state.starts_with(word))
    }

    /// Anything but a plain list of features is left to Slurm.
    fn meets(&self, constraint: &str) -> bool {
        constraint.contains(['|', '[', '*', '('])
            || constraint.split(['&', ',']).all(|wanted| self.features.split(',').any(|feature| feature == wanted))
    }
}

/// From the likes of `gpu:a100:4(S:0,1),gpu:2,shard:8`.
fn gpus_in(gres: &str) -> u32 {
    let entries = gres.split(',').filter_map(|entry| entry.split('(').next()?.strip_prefix("gpu:"));
    entries.filter_map(|entry| entry.rsplit(':').next()?.parse::<u32>().ok()).fold(0, u32::saturating_add)
}

/// The nodes that a job with this placement could get, each once, and a name for them.
pub fn eligible(nodes: &[SlurmNode], placement: &Placement) -> Result<(Vec<SlurmNode>, String), Problem> {
    let mut partitions: Vec<&str> = nodes.iter().map(|node| node.partition.trim_end_matches('*')).collect();
    partitions.sort_unstable();
    partitions.dedup();
    let choices = |wanted: &str| match nearest(wanted, partitions.iter().copied()) {
        Some(partition) => format!("did you mean `{partition}`?"),
        None => format!("set `partition` to one of {}", partitions.join(", ")),
    };
    let default = nodes.iter().find_map(|node| node.partition.strip_suffix('*'));
    let wanted = placement.chosen_partition().or(default);
    let wanted = wanted.ok_or_else(|| Problem::new(Code::DoesNotFit, "Slurm has no default partition", choices("")))?;
    if let Some(unknown) = wanted.split(',').find(|name| !partitions.contains(name)) {
        return Err(Problem::new(Code::DoesNotFit, format!("Slurm has no partition `{unknown}`"), choices(unknown)));
    }
    let is_inside = |node: &&SlurmNode| wanted.split(',').any(|name| name == node.partition.trim_end_matches('*'));
    let is_fit = |node: &&SlurmNode| placement.constraint.as_ref().is_none_or(|constraint| node.meets(constraint));
    let mut found: Vec<SlurmNode> = nodes.iter().filter(is_inside).filter(is_fit).cloned().collect();
    found.dedup_by(|one, other| one.name == other.name);
    let limit = placement.constraint.as_ref().map(|constraint| format!(" under the constraint `{constraint}`"));
    Ok((found, format!("the partition `{wanted}`{}", limit.unwrap_or_default())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exit_codes_are_read_in_both_spellings() {
        let code = |status: &str| Queued::parse(&format!("4|FAILED|{status}|1:00|1|2|None|/a.sh|a"))[0].job().exit_code;
        assert_eq!(["1792", "7:0", "9", "0:9"].map(code), [Some(7), Some(7), Some(137), Some(137)]);
    }

    #[test]
    fn gpus_are_counted_in_every_spelling() {
        let counts = ["(null)", "gpu:8", "gpu:a100:8(S:0-1)", "gpu:a:4(S:0,1),gpu:b:2,shard:16"].map(gpus_in);
        assert_eq!(counts, [0, 8, 8, 6]);
    }

    #[test]
    fn partition_and_constraint_narrow_the_nodes() {
        let nodes = SlurmNode::parse("c1|cpu*|idle|(null)|x\ng1|gpu|idle*|gpu:8|h100,ib\ng2|gpu|idle~|gpu:4|a100,ib\n");
        let names = |partition: Option<&str>, constraint: Option<&str>| {
            let (partition, constraint) = (partition.map(Into::into), constraint.map(Into::into));
            let found = eligible(&nodes, &Placement { partition, constraint, ..Placement::default() });
            found.map(|(nodes, _)| nodes.into_iter().map(|node| node.name).collect::<Vec<_>>().join(" "))
        };
        assert_eq!(names(None, None).unwrap(), "c1");
        assert_eq!(names(Some("gpu"), Some("ib&a100")).unwrap(), "g2");
        assert_eq!(names(Some("gpus"), None).unwrap_err().fix, "did you mean `gpu`?");
        assert_eq!(nodes.iter().map(SlurmNode::is_usable).collect::<Vec<_>>(), [true, false, true]);
    }
}
