//! The `target.slurm` section of the cluster file.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::jobs::sbatch::{self, Placement};
use crate::spec::{At, Fault, Host, MAX_NODES, OneOrMany, entries, number};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Section {
    /// The login host, as [USER@]HOST[:PORT]. Default: this machine.
    login: Option<At<String>>,
    /// An SSH configuration file, as for `ssh -F`, relative to this file.
    config: Option<String>,
    /// Default: 1.
    nodes: Option<At<u32>>,
    /// Default: all that a node of the partition has.
    gpus_per_node: Option<At<u32>>,
    /// As for `sbatch --account`.
    account: Option<At<String>>,
    /// As for `sbatch --partition`.
    partition: Option<At<String>>,
    /// The time limit, as sbatch takes it: "4:00:00" or "2-00:00:00".
    time: Option<At<String>>,
    /// Default: the cluster's name.
    job_name: Option<At<String>>,
    /// As for `sbatch --qos`.
    qos: Option<At<String>>,
    /// As for `sbatch --constraint`.
    constraint: Option<At<String>>,
    /// More arguments for sbatch, one an entry, as in --reservation=demo.
    sbatch: Option<OneOrMany>,
    /// Give Ray whole nodes. Default: true.
    exclusive: Option<bool>,
    /// Release the allocation of `up` once it has been idle this long, as in "0:30:00". Default: never.
    idle_timeout: Option<At<String>>,
    /// A folder that all nodes share, for logs and shipped code. Default: inspan/NAME in the home folder.
    folder: Option<At<String>>,
    /// Trust that the nodes share the folder, though its file system does not look so. Default: false.
    assume_shared: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SlurmTarget {
    pub login: Option<Host>,
    /// As written: relative to the cluster file.
    pub config: Option<String>,
    pub nodes: u32,
    pub gpus_per_node: Option<u32>,
    pub job_name: Option<String>,
    pub placement: Placement,
    pub exclusive: bool,
    pub idle_seconds: Option<u64>,
    pub folder: Option<String>,
    pub assume_shared: bool,
}

impl Section {
    pub(crate) fn validate(&self) -> Result<SlurmTarget, Fault> {
        let checked = |value: &At<String>, check: fn(&str) -> Result<(), crate::Problem>| {
            check(&value.value).map(|()| value.value.clone()).map_err(|problem| value.fault(problem))
        };
        let word = |value: &Option<At<String>>| value.as_ref().map(|at| checked(at, sbatch::check_word)).transpose();
        let seconds = |time: &At<String>| sbatch::seconds(&time.value).map_err(|problem| time.fault(problem));
        self.time.as_ref().map(seconds).transpose()?;
        let raw = entries(&self.sbatch).iter();
        let login = |login: &At<String>| Host::parse(&login.value).map_err(|problem| login.fault(problem));
        Ok(SlurmTarget {
            login: self.login.as_ref().map(login).transpose()?,
            config: self.config.clone(),
            nodes: number("nodes", &self.nodes, 1..=MAX_NODES as u32)?.unwrap_or(1),
            gpus_per_node: number("gpus_per_node", &self.gpus_per_node, 0..=64)?,
            job_name: word(&self.job_name)?,
            placement: Placement {
                account: word(&self.account)?,
                partition: word(&self.partition)?,
                time: word(&self.time)?,
                qos: word(&self.qos)?,
                constraint: word(&self.constraint)?,
                raw: raw.map(|argument| checked(argument, sbatch::check_raw)).collect::<Result<_, _>>()?,
            },
            exclusive: self.exclusive.unwrap_or(true),
            idle_seconds: self.idle_timeout.as_ref().map(seconds).transpose()?.flatten(),
            folder: word(&self.folder)?,
            assume_shared: self.assume_shared.unwrap_or(false),
        })
    }
}
