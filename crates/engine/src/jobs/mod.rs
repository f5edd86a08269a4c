//! Jobs on any cluster: what is asked for, where it is recorded, and how it is followed.
//!
//! Invariant: a job never depends on this machine once it is submitted, and submitting it twice makes one job.

pub(crate) mod archive;
mod environment;
mod follow;
pub(crate) mod job_store;
mod prune;
pub mod python;
mod sample;
pub mod shell;
mod survey;
pub(crate) mod workdir;

use std::path::PathBuf;
use std::time::Duration;

use inspan_core::jobs::record::Details;
use inspan_core::jobs::sbatch::{self, Placement};
use inspan_core::jobs::{self, Array, Job, hang};

pub use self::environment::Variables;
pub(crate) use self::environment::read_setting;
pub use self::follow::follow;
pub use self::prune::{Pruned, PrunedJob};
use crate::access::select;
use crate::{Error, Result};

/// An offset beyond any output.
pub const NO_OUTPUT: u64 = 1 << 62;

#[derive(Clone, Default)]
pub struct Request {
    pub words: Vec<String>,
    pub name: Option<String>,
    pub nodes: Option<u32>,
    /// Exactly these nodes. Empty leaves the choice to the scheduler.
    pub nodelist: Vec<String>,
    pub gpus_per_node: Option<u32>,
    /// A folder of this machine, to ship and start in.
    pub workdir: Option<PathBuf>,
    /// A `requirements.txt` or a `pyproject.toml` of this machine.
    pub requirements: Option<PathBuf>,
    pub env: Variables,
    /// How often the scheduler runs it again after a node's fault. `None` leaves that to the cluster's settings.
    pub restarts: Option<u32>,
    /// Ends it once it has made no progress for this long.
    pub stall_timeout: Option<Duration>,
    /// Runs it once for each index.
    pub array: Option<Array>,
    /// `words` are a script for `torchrun`, which starts on each node.
    pub torchrun: bool,
    /// The job only waits for a [`shell`], which is given `words`.
    pub interactive: bool,
    /// On Slurm, and where a job is a pod of its own.
    pub image: Option<String>,
    /// It has no output that is worth keeping.
    pub is_silent: bool,
    /// From flags; only Slurm takes them.
    pub placement: Placement,
}

pub struct Poll {
    pub job: Job,
    /// Not always all that there is: ask again until it is empty.
    pub output: Vec<u8>,
    /// Where the next poll begins.
    pub offset: u64,
}

impl Request {
    pub fn job_name(&self) -> String {
        let usual = || {
            if self.words.is_empty() && self.interactive { "shell".to_owned() } else { jobs::default_name(&self.words) }
        };
        self.name.clone().unwrap_or_else(usual)
    }

    /// What each task runs. As in `words`, one word is a line of shell.
    pub(crate) fn command(&self) -> Vec<String> {
        match (self.interactive, self.torchrun) {
            (true, _) => vec![shell::HOLD.to_owned()],
            (false, true) => jobs::under_torchrun(&self.words),
            (false, false) => self.words.clone(),
        }
    }

    /// For its record. `start` is where it starts unless it ships a folder.
    pub(crate) fn details<'a>(
        &'a self,
        shape: Option<(u32, u32)>,
        start: &'a str,
        venv: Option<&'a str>,
    ) -> Details<'a> {
        Details { shape, start: self.workdir.is_none().then_some(start), array: self.array.as_ref(), venv }
    }

    /// How many nodes it takes where the usual is `all`.
    pub(crate) fn usual_nodes(&self, all: usize) -> u32 {
        if self.interactive || self.array.is_some() { 1 } else { all as u32 }
    }

    /// The user's variables, with those that let the job `token` be watched. `is_set` tells of those that it gets otherwise.
    pub(crate) fn variables(&self, token: &str, is_set: impl Fn(&str) -> bool) -> Variables {
        let mut env = self.env.clone();
        let ours = hang::variables(token, |name| self.env.get(name).is_some() || is_set(name));
        ours.into_iter().for_each(|(name, value)| env.fall_back(name, value));
        env.set(hang::MARK, token);
        // Into a file, Python would write only whole blocks.
        env.offer("PYTHONUNBUFFERED", 1);
        if self.interactive {
            // A shell that waits for its user has not stalled.
            env.set("INSPAN_STALL_SECONDS", 0);
        }
        self.stall_timeout.iter().for_each(|limit| env.set(hang::TIMEOUT_VARIABLE, limit.as_secs()));
        env
    }

    /// Refuses what no cluster could run.
    pub fn check(&self) -> Result<()> {
        self.image.as_deref().map_or(Ok(()), sbatch::check_image)?;
        if self.image.is_some() && self.requirements.is_some() {
            let cause = "--requirements builds for the nodes' own Python, which a job in an --image does not have";
            return Err(Error::usage(cause, "give one of them; in an image, begin the command with `pip install`"));
        }
        self.placement.check().and(self.name.as_deref().map_or(Ok(()), sbatch::check_word))?;
        if self.restarts > Some(0) && !self.nodelist.is_empty() {
            let fix = "use --nodes";
            return Err(Error::usage("--restarts needs other nodes to move to, and --nodelist allows none", fix));
        }
        match self.nodes.filter(|nodes| !self.nodelist.is_empty() && *nodes as usize != self.nodelist.len()) {
            Some(_) => Err(Error::usage("--nodes and --nodelist name different counts", "give one of them")),
            None => self.workdir.as_deref().map_or(Ok(()), workdir::check),
        }
    }

    /// For where there is no `sbatch` to pass them to.
    pub(crate) fn refuse_slurm_flags(&self, because: &str) -> Result<()> {
        if self.placement == Placement::default() {
            return Ok(());
        }
        let flags = "--account, --partition, --time, --qos, --constraint and --sbatch";
        Err(Error::unsupported(format!("{flags} are for Slurm, but {because}"), "leave them out"))
    }

    /// The GPUs of each node, given the names and GPU counts of the nodes of `place`.
    pub(crate) fn fit<'a>(
        &self,
        nodes: impl Iterator<Item = (&'a str, u32)>,
        count: u32,
        gpus: Option<u32>,
        place: &str,
    ) -> Result<u32> {
        let mut nodes: Vec<(&str, u32)> = nodes.collect();
        if !self.nodelist.is_empty() {
            nodes = select(place, nodes, &self.nodelist, |(name, _)| vec![(*name).to_owned()])?;
        }
        let available: Vec<u32> = nodes.iter().map(|(_, gpus)| *gpus).collect();
        Ok(jobs::fit(&available, count, gpus, place)?)
    }

    /// How many of `nodes` the job takes, which by default is all, and the GPUs of each.
    pub(crate) fn spread(&self, nodes: &[(String, u32)], place: &str) -> Result<(u32, u32)> {
        let count = self.node_count(self.usual_nodes(nodes.len()));
        Ok((count, self.fit(nodes.iter().map(|(name, gpus)| (&**name, *gpus)), count, self.gpus_per_node, place)?))
    }

    /// As many as were asked for or listed, or else `default`.
    pub fn node_count(&self, default: u32) -> u32 {
        self.nodes.unwrap_or(if self.nodelist.is_empty() { default } else { self.nodelist.len() as u32 })
    }
}
