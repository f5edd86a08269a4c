//! What Slurm says of its jobs and nodes.

use super::{Job, JobState};
use crate::jobs::Placement;
use crate::{Code, Problem, hostlist, nearest, printable};

/// For `squeue -O`. Free text is last. Times are wanted as seconds since 1970.
pub const QUEUE_FORMAT: &str = "JobArrayID:|,State:|,exit_code:|,TimeLeft:|,SubmitTime:|,EndTime:|,StartTime:|,UserName:|,\
    NumNodes:|,NodeList:|,tres-alloc:|,tres-per-job:|,tres-per-node:|,Reason:|,WorkDir:|,Command:|,Name:";
/// For `sacct -o`.
pub const HISTORY_FORMAT: &str = "JobID,State,ExitCode,Submit,End,Start,User,NNodes,NodeList,AllocTRES,WorkDir,JobName";
/// For `sinfo -N -o`.
pub const NODE_FORMAT: &str = "%N|%P|%T|%G|%f";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Queued {
    /// As Slurm spells it.
    pub state: String,
    pub time_left: String,
    pub reason: String,
    pub script: String,
    pub job: Job,
}

fn fields<const N: usize>(line: &str) -> Option<[String; N]> {
    line.splitn(N, '|').map(|field| printable(field.trim())).collect::<Vec<_>>().try_into().ok()
}

impl Queued {
    pub fn parse(text: &str) -> Vec<Self> {
        let entry = |line: &str| {
            let [id, state, status, time_left, submitted, end, start, user, rest] = fields(line)?;
            let [nodes, nodelist, held, for_job, for_node, reason, folder, script, name] = fields(&rest)?;
            let job =
                describe([id, status, submitted, end, start, user, nodes, nodelist, folder, name], &state, &reason)?;
            // Without accounting, Slurm does not count GPUs among what a job holds.
            let asked = gpus_of(&for_node).saturating_mul(job.nodes.unwrap_or(1)).max(gpus_of(&for_job));
            let gpus = Some(gpus_of(&held)).filter(|held| *held > 0).unwrap_or(asked);
            Some(Self { state, time_left, reason, script, job: Job { gpus: Some(gpus), ..job } })
        };
        text.lines().filter_map(entry).collect()
    }

    /// The jobs that have ended, from `sacct`.
    pub fn parse_history(text: &str) -> Vec<Self> {
        let entry = |line: &str| {
            let [id, state, status, submitted, end, start, user, nodes, nodelist, held, folder, name] = fields(line)?;
            // As in "CANCELLED by 1000".
            let state = state.split(' ').next()?.to_owned();
            let job = describe([id, status, submitted, end, start, user, nodes, nodelist, folder, name], &state, "")?;
            let job = Job { gpus: (!held.is_empty()).then(|| gpus_of(&held)), ..job };
            job.state.is_over().then_some(Self { state, job, ..Self::default() })
        };
        text.lines().filter_map(entry).collect()
    }

    /// `up` runs one on each node.
    pub fn is_proof(&self) -> bool {
        self.job.name == "inspan-proof"
    }
}

fn describe(fields: [String; 10], said: &str, reason: &str) -> Option<Job> {
    let [id, status, submitted, end, start, user, nodes, nodelist, folder, name] = fields;
    let (state, detail) = match said {
        "PENDING" if reason == "None" => (JobState::Pending, ""),
        "PENDING" | "REQUEUED" | "REQUEUE_HOLD" | "SPECIAL_EXIT" => (JobState::Pending, reason),
        state => ending(state).unwrap_or((JobState::Running, "")),
    };
    let status = wait_status(&status)?;
    let code = if status & 0x7f == 0 { (status >> 8) & 0xff } else { 128 + (status & 0x7f) };
    let has_nodes = state != JobState::Pending && nodelist != "None assigned";
    let nodelist = hostlist::expand(&nodelist, 100_000).ok().filter(|_| has_nodes).unwrap_or_default();
    Some(Job {
        id,
        name,
        state,
        exit_code: matches!(said, "COMPLETED" | "FAILED").then_some(code),
        detail: detail.to_owned(),
        user: Some(user),
        nodes: nodes.parse().ok(),
        gpus: None,
        folder: Some(folder),
        submitted: submitted.parse().ok(),
        // Until then, both are forecasts.
        started: start.parse().ok().filter(|_| !nodelist.is_empty()),
        ended: end.parse().ok().filter(|_| state.is_over()),
        nodelist,
    })
}

/// From the likes of `cpu=8,gres/gpu=4,gres/gpu:a100=4`, `gres:gpu:a100:2`, `gres/gpu:2` and `gpu`.
fn gpus_of(resources: &str) -> u32 {
    let entry = |entry: &str| {
        let mut parts = entry.split([':', '=', '/']).skip_while(|part| *part == "gres");
        parts.next().filter(|name| *name == "gpu")?;
        let parts: Vec<&str> = parts.collect();
        let count = parts.last().and_then(|count| count.parse::<u32>().ok());
        Some((parts.len() > usize::from(count.is_some()), count.unwrap_or(1)))
    };
    let (of_a_type, of_any): (Vec<_>, Vec<_>) = resources.split(',').filter_map(entry).partition(|(typed, _)| *typed);
    let sum = |counts: Vec<(bool, u32)>| counts.into_iter().map(|(_, count)| count).fold(0, u32::saturating_add);
    sum(of_any).max(sum(of_a_type))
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
            let [name, partition, state, gres, features] = fields(line)?;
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
        let line = |status: &str| format!("4|FAILED|{status}|1:00|1|2|1|ann|1|n|cpu=1|N/A|N/A|None|/|/a.sh|a");
        let code = |status: &str| Queued::parse(&line(status))[0].job.exit_code;
        assert_eq!(["1792", "7:0", "9", "0:9"].map(code), [Some(7), Some(7), Some(137), Some(137)]);
    }

    #[test]
    fn a_jobs_gpus_are_counted_with_and_without_accounting() {
        let line = |tres: &str| format!("4|RUNNING|0|1:00|1|9|2|ann|2|n[1-2]|{tres}|None|/w|/a.sh|a|b");
        let cases = [
            ("cpu=8,gres/gpu=4,gres/gpu:a100=4,gres/gpumem=80G|N/A|N/A", 4),
            ("cpu=8|N/A|gres:gpu:a100:2", 4),
            ("cpu=8|N/A|gres/gpu:a:1,gres/gpu:b:2", 6),
            ("cpu=8|N/A|gpu", 2),
            ("cpu=8|gres/gpu=3|N/A", 3),
            ("cpu=8|N/A|gres/shard:4", 0),
        ];
        for (tres, gpus) in cases {
            assert_eq!(Queued::parse(&line(tres))[0].job.gpus, Some(gpus), "{tres}");
        }
        let job = Queued::parse(&line(cases[0].0)).remove(0).job;
        assert_eq!(
            (&*job.name, job.nodelist, job.started, job.ended),
            ("a|b", vec!["n1".into(), "n2".into()], Some(2), None)
        );
    }

    #[test]
    fn the_history_has_only_what_has_ended() {
        let text =
            "7|CANCELLED by 2000|0:0|1|5|5|cleo|1|None assigned||/w|a\n8|RUNNING|0:0|1|Unknown|2|cleo|1|n|cpu=1|/w|b\n";
        let [Queued { job, .. }] = &Queued::parse_history(text)[..] else { panic!() };
        assert_eq!((job.state, job.started, job.gpus), (JobState::Cancelled, None, None));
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
