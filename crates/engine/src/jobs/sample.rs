//! Samples a job's stacks from a head or a login host.

use inspan_core::JobState;
use inspan_core::jobs::array::Selection;
use inspan_core::jobs::hang::{self, MARK, Snapshot};
use inspan_core::jobs::index::JobIndex;
use inspan_core::jobs::record::Kind;

use super::job_store::JobStore;
use crate::Result;
use crate::diagnose::hang::{NEEDS_PY_SPY, PySpy, RECEIVE_PY_SPY};
use crate::transport::Input;

impl JobStore {
    /// `allocation` is the Slurm job in which Ray runs, if it does.
    pub async fn sample(&self, id: &str, allocation: Option<&str>, py_spy: &PySpy<'_>) -> Result<Snapshot> {
        let brought = format!("{}/py-spy", self.folder.path);
        let place = [&*brought];
        let (index, arch) =
            tokio::join!(self.index_of(id), self.transport.ask("look for py-spy", NEEDS_PY_SPY, &place));
        if let Some(file) = py_spy.fetch(&arch?).await {
            // Without it there is still the kernel's view.
            let _ = self.transport.run(RECEIVE_PY_SPY, &place, Input { bytes: &[], file: Some(&file) }).await;
        }
        let index = index?;
        // Of a whole array, the first member that runs.
        let members = Selection::parse(id).map(|selection| index.members(&selection)).unwrap_or_default();
        if let Some(member) =
            members.into_iter().filter_map(|(_, job, _)| job).find(|job| job.state == JobState::Running)
        {
            return Box::pin(self.sample(&member.id, allocation, py_spy)).await;
        }
        let (kind, id, log, mark) = self.identify(id, &index).await?;
        let place = match (kind, allocation, self.ray.get()) {
            (Kind::Slurm | Kind::Allocation, ..) => vec!["slurm", &id],
            (Kind::Ray, Some(allocation), _) => vec!["slurm", allocation],
            (Kind::Ray, None, Some(ray)) => vec!["ray", &ray.address, &ray.token_file],
            _ => vec!["supervised", log.trim_end_matches("/log")],
        };
        let words = [&["look", &log, &brought, &mark], &*place].concat();
        Ok(Snapshot::parse(&self.transport.ask("sample the job's stacks", &hang::script(), &words).await?))
    }

    /// Its scheduler, its id there, its log, and the regex that a variable of each of its processes matches.
    async fn identify(&self, id: &str, index: &JobIndex) -> Result<(Kind, String, String, String)> {
        let foreign = index.foreign().into_iter().find(|(job, _)| job.id == id).map(|(_, kind)| kind);
        Ok(match (foreign, index.records.last()) {
            (None, Some(record)) => {
                let log = format!("{}/log", self.record_path(&record.token));
                let id = match record.kind {
                    Kind::Slurm if record.member.is_some() => self.number_and_log(&record.scheduler_id).await?.0,
                    _ => record.scheduler_id.clone(),
                };
                let mark = match record.kind {
                    Kind::Slurm | Kind::Allocation => format!("SLURM_JOB_ID={id}"),
                    Kind::Ray | Kind::Bare => format!("{MARK}={}", record.token),
                };
                (record.kind, id, log, mark)
            }
            (Some(Kind::Ray), _) => (Kind::Ray, id.to_owned(), String::new(), index.ray_mark(id)),
            _ => {
                let (number, log) = self.number_and_log(id).await?;
                let mark = format!("SLURM_JOB_ID={number}");
                (Kind::Slurm, number, log, mark)
            }
        })
    }

    /// A member of an array has a number of its own.
    async fn number_and_log(&self, id: &str) -> Result<(String, String)> {
        let said = self.ask("ask Slurm about the job", &["show_foreign", id]).await?;
        let (number, log) = said.trim_end().split_once('\n').unwrap_or((said.trim(), ""));
        Ok((number.to_owned(), log.to_owned()))
    }
}
