//! `plan`, `up`, `status` and `down` on an adopted cluster, where all that inspan can hold is one allocation.

use std::time::{Duration, Instant};

use inspan_core::adopted::allocation::Allocation;
use inspan_core::adopted::{judge_partition, ray_sub};
use inspan_core::change::{Action, Change, Harm};
use inspan_core::digest;
use inspan_core::jobs::{JobState, ray};
use inspan_core::node::Subject;
use inspan_core::preview::Preview;
use inspan_core::spec::Target;
use inspan_core::status::{State, Status};

use super::site::Site;
use crate::error::{Error, Result};
use crate::jobs::slurm::{self, Order};
use crate::jobs::{Request, Variables};
use crate::operator::{Consent, Operator};
use crate::store::{Saved, Store};

struct Draft {
    /// Set if the live allocation must go.
    release: Option<Change>,
    /// With the digest of all that it is made from.
    submit: Option<(Order, String)>,
}

impl Site {
    pub async fn plan(&self) -> Result<Preview> {
        Ok(self.preview(&self.draft(&self.request(Variables::default())).await?))
    }

    pub async fn up(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        let store = Store::of(self.name())?;
        let lock = store.lock().await?;
        let operator: &dyn Operator = &store.recording(operator)?;
        self.keeps_place(&store)?;
        let request = self.request(Variables::gather(&self.definition, &[])?);
        let draft = self.draft(&request).await?;
        consent.covers(&self.preview(&draft))?;
        operator.ask(&self.preview(&draft))?;

        store.save(&Saved::new(&self.definition, State::Provisioning, Vec::new()))?;
        if let Some(old) = self.live().filter(|_| draft.release.is_some()) {
            self.release(old, operator).await?;
        }
        if let Some((order, shape)) = &draft.submit {
            let id = self.submit_ray(&request, order, Some(shape)).await?;
            operator.stage(format!("Job {id} asks for {}. It stays queued if this is interrupted", order.describe()));
        }
        // The wait may take hours, and `down` must be able to end it.
        drop(lock);
        let allocation = self.settled(operator).await?;
        if let Some(warning) = allocation.as_ref().and_then(|own| own.ray.as_ref()?.warning.as_ref()) {
            operator.warn(warning);
        }
        let status = self.judge(allocation.as_ref()).await?;
        store.set_state(status.state)?;
        Ok(status)
    }

    pub async fn status(&self) -> Result<Status> {
        let status = self.judge(self.allocation.as_ref()).await?;
        let store = Store::of(self.name())?;
        if let Some(_lock) = store.try_lock().await?.filter(|_| self.definition.remembered) {
            if !self.has_ray() && store.load_live()?.is_none() {
                return Ok(Status::bare(&self.definition.cluster, State::Terminated, "it was taken down"));
            }
            store.set_state(status.state)?;
        }
        Ok(status)
    }

    pub async fn down(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        let store = Store::of(self.name())?;
        let _lock = store.lock().await?;
        let operator: &dyn Operator = &store.recording(operator)?;
        if let Some(allocation) = self.live() {
            let preview = Preview::bare(self.name(), vec![self.releasing(allocation).await?]);
            consent.covers(&preview)?;
            operator.ask(&preview)?;
            self.release(allocation, operator).await?;
        }
        if self.keeps_place(&store).is_ok() {
            store.set_state(State::Terminated)?;
        }
        let detail = format!("it holds no allocation; batch jobs go on, and logs stay in {}", self.desk.folder.path);
        Ok(Status::bare(&self.definition.cluster, State::Terminated, &detail))
    }

    /// The allocation once Ray is ready in it, or it has ended.
    pub async fn settled(&self, operator: &dyn Operator) -> Result<Option<Allocation>> {
        let (mut since, mut said) = (Instant::now(), String::new());
        loop {
            let allocation = self.find_allocation().await?;
            let Some(waiting) = allocation.as_ref().filter(|own| own.is_live() && own.ray.is_none()) else {
                return Ok(allocation);
            };
            let detail = waiting.status(&self.definition.cluster).stack_detail;
            if detail != said {
                operator.stage(&detail);
                said = detail;
                since = if waiting.job.state == JobState::Running { Instant::now() } else { since };
            }
            tokio::time::sleep((since.elapsed() / 8).clamp(Duration::from_secs(1), Duration::from_secs(30))).await;
        }
    }

    fn request(&self, env: Variables) -> Request {
        let name = self.target.job_name.clone().unwrap_or_else(|| self.name().to_owned());
        Request { name: Some(name), env, ..Request::default() }
    }

    async fn draft(&self, request: &Request) -> Result<Draft> {
        let order = self.order(request).await?;
        let script = ray_sub::submitted(&self.definition.cluster, &self.target)?;
        // Not the script's code, or a newer inspan would replace every allocation.
        let settings = script.split("proof_program()").next().unwrap_or_default().lines();
        let settings: String = settings.filter(|line| !line.starts_with('#')).collect();
        let shape = digest::of(format!("{settings}{:?}", order.arguments));
        let stale = self.live().filter(|live| !self.has_ray() || live.shape != shape);
        let release = match stale {
            Some(allocation) => Some(self.releasing(allocation).await?),
            None => None,
        };
        let is_needed = self.has_ray() && (self.live().is_none() || release.is_some());
        Ok(Draft { release, submit: is_needed.then_some((order, shape)) })
    }

    fn preview(&self, draft: &Draft) -> Preview {
        let submit = draft.submit.as_ref().map(|(order, _)| self.change(Action::Create, order.arguments.join(" ")));
        Preview::bare(self.name(), draft.release.iter().cloned().chain(submit).collect())
    }

    fn change(&self, action: Action, detail: String) -> Change {
        Change::new(Subject::Other(self.desk.gate.place()), "allocation", action, detail)
    }

    async fn releasing(&self, allocation: &Allocation) -> Result<Change> {
        let work = ray::unfinished(self.desk.ledger().await?.ray_jobs());
        let harm = (!work.is_empty()).then_some(Harm::EndsWork(work));
        Ok(Change { harm, ..self.change(Action::Remove, format!("job {}", allocation.job.id)) })
    }

    async fn release(&self, allocation: &Allocation, operator: &dyn Operator) -> Result<()> {
        operator.stage(format!("Releasing job {}", allocation.job.id));
        self.desk.cancel(&allocation.job.id).await?;
        // Only so that `status` agrees at once. Slurm may take minutes over a node that hangs.
        for _ in 0..15 {
            if self.find_allocation().await?.is_none_or(|own| !own.is_live()) {
                break;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    }

    async fn judge(&self, allocation: Option<&Allocation>) -> Result<Status> {
        let cluster = &self.definition.cluster;
        if !self.has_ray() {
            let (nodes, place) = slurm::eligible(&self.desk, &self.target.placement).await?;
            return Ok(judge_partition(cluster, &nodes, &place));
        }
        let none = || Status::bare(cluster, State::Terminated, "it holds no allocation, so each `run` is a batch job");
        Ok(allocation.map_or_else(none, |own| own.status(cluster)))
    }

    /// The allocation is found through the login and the folder, and would be lost to `down` if either changed.
    fn keeps_place(&self, store: &Store) -> Result<()> {
        match store.earlier_target(&self.definition)? {
            Some(Target::Slurm(old)) if (&old.login, &old.folder) != (&self.target.login, &self.target.folder) => {
                let cause = format!("a cluster called `{}` is up with another login or folder", self.name());
                Err(Error::usage(cause, format!("choose another name, or run `inspan down {}` first", self.name())))
            }
            _ => Ok(()),
        }
    }
}
