//! One `cp` or `sync`, on any target: which path of the cluster is meant, and the tool that moves the bytes.

use std::path::Path;

use inspan_core::{Code, Script, Sections, quote};
use tokio::process::Command;

use super::meter::{Meter, Moved};
use super::{copy, sync};
use crate::{Definition, Error, Reporter, Result};

pub struct Transfer<'a> {
    pub definition: &'a Definition,
    /// The cluster's name or file, as the user wrote it.
    pub cluster: &'a str,
    pub way: Way,
    pub local: &'a str,
    /// What follows `NAME:`.
    pub remote: &'a str,
    pub tool: Tool<'a>,
    pub reporter: &'a dyn Reporter,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Up,
    Down,
}

#[derive(Clone, Copy)]
pub enum Tool<'a> {
    Copy,
    /// With rsync's patterns.
    Sync {
        excluded: &'a [String],
    },
}

/// The machine or the pod that has the cluster's side.
pub(crate) struct Far<'a> {
    /// Makes the command that runs a line of shell there.
    pub reach: &'a dyn Fn(&str) -> Command,
    /// In place of `reach` for a job's folder, where that belongs to another user.
    pub reach_jobs: Option<&'a dyn Fn(&str) -> Command>,
    /// Where a relative path starts, in place of the home folder.
    pub start: Option<&'a str>,
    pub is_this_machine: bool,
}

/// What `look.sh` found.
pub(super) struct Found {
    pub kind: Option<Kind>,
    pub has_rsync: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Folder,
    File,
    Other,
}

impl<'a> Far<'a> {
    pub fn by(reach: &'a dyn Fn(&str) -> Command) -> Self {
        Self { reach, reach_jobs: None, start: None, is_this_machine: false }
    }

    fn path(&self, path: &str) -> String {
        match self.start.filter(|_| !path.starts_with('/')) {
            Some(start) => format!("{start}/{}", copy::without_home(path)),
            None => path.to_owned(),
        }
    }

    pub(super) async fn look(&self, path: &str) -> Result<Found> {
        let line = Script::new(include_str!("look.sh")).arg(copy::on_node(path)).command_line();
        let said = Sections::parse(&inspan_process::output(&mut (self.reach)(&line), "run the command again").await?);
        let kind = said.value("found", "kind").map(|kind| match kind {
            "folder" => Kind::Folder,
            "file" => Kind::File,
            _ => Kind::Other,
        });
        Ok(Found { kind, has_rsync: said.flag("found", "rsync") })
    }
}

impl Transfer<'_> {
    pub(crate) async fn through(&self, far: Far<'_>) -> Result<Moved> {
        let (path, in_job) = (far.path(self.remote), self.in_job(&far).await?);
        let far = Far { reach: far.reach_jobs.filter(|_| in_job.is_some()).unwrap_or(far.reach), ..far };
        // All of a job's folder arrives under the job's id.
        let (name, remote) = (copy::name_of(copy::without_home(&path)), in_job.as_ref().unwrap_or(&path));
        if far.is_this_machine {
            self.refuse_itself(remote, name)?;
        }
        let (meter, cluster) = (Meter::default(), &self.definition.cluster.name);
        let work = async {
            match (self.tool, self.way) {
                (Tool::Copy, Way::Up) => copy::upload(far.reach, self.local, cluster, remote, &meter).await,
                (Tool::Copy, Way::Down) => copy::download(far.reach, cluster, remote, name, self.local, &meter).await,
                (Tool::Sync { excluded }, _) => sync::run(self, &far, remote, excluded, &meter).await,
            }
        };
        meter.show_during(self.reporter, work).await?;
        Ok(meter.moved())
    }

    /// The path in a job's folder, if `JOB/PATH` is what is meant. What the home folder has comes first.
    async fn in_job(&self, far: &Far<'_>) -> Result<Option<String>> {
        let (id, rest) = self.remote.split_once('/').unwrap_or((self.remote, ""));
        // A destination need not exist yet, so only the folder that holds it can be a job's.
        let is_new_name = self.way == Way::Up && rest.trim_matches('/').is_empty();
        let own = if self.way == Way::Up { id } else { self.remote };
        if !looks_like_job(id) || is_new_name || far.look(&far.path(own)).await?.kind.is_some() {
            return Ok(None);
        }
        let job = match self.definition.backend().scheduler().await?.find(id).await {
            Err(error) if error.problems().iter().all(|problem| problem.code == Code::UnknownJob) => {
                let cause =
                    format!("there is no job `{id}`, and no {own} in {}", far.start.unwrap_or("the home folder"));
                let fix = format!("`inspan jobs {}` lists the jobs", quote(self.cluster));
                return if self.way == Way::Up { Ok(None) } else { Err(Error::new(Code::UnknownJob, cause, fix)) };
            }
            job => job?,
        };
        let folder = job.folder.filter(|folder| folder.starts_with('/')).ok_or_else(|| {
            let fix = "write the path that the job wrote to; what it keeps must be on a shared folder";
            Error::unsupported(format!("job {id} has no folder that is known"), fix)
        })?;
        Ok(Some(format!("{folder}/{rest}")))
    }

    fn refuse_itself(&self, remote: &str, name: &str) -> Result<()> {
        let (there, here) = (copy::in_home(remote), Path::new(self.local));
        let (source, destination, name) =
            if self.way == Way::Up { (here, &*there, copy::name_of(self.local)) } else { (&*there, here, name) };
        let fills_destination = matches!(self.tool, Tool::Sync { .. }) && source.is_dir();
        match fills_destination {
            true => copy::refuse_itself(&source.join("."), destination),
            false if destination.is_dir() => copy::refuse_itself(source, &destination.join(name)),
            false => copy::refuse_itself(source, destination),
        }
    }
}

/// Slurm's `12` and `12_3`, or inspan's own `job-3fa01c9d2e`.
fn looks_like_job(word: &str) -> bool {
    let is_in = |radix, part: &str| !part.is_empty() && part.chars().all(|digit| digit.is_digit(radix));
    let (job, task) = word.split_once('_').unwrap_or((word, "0"));
    is_in(10, task) && job.strip_prefix("job-").map_or(is_in(10, job), |token| token.len() >= 10 && is_in(16, token))
}
