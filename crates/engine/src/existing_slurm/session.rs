//! An existing Slurm cluster once its login host has answered: the folder, and the allocation if there is one.

use inspan_core::existing_slurm::allocation::{Allocation, RayCluster};
use inspan_core::jobs::record::Kind;
use inspan_core::spec::existing_slurm::SlurmTarget;
use inspan_core::{Code, Sections, StackName};

use super::ExistingSlurm;
use crate::jobs::job_store::{Folder, JobStore};
use crate::schedulers::ray::Dashboard;
use crate::{Definition, Error, Result, Ssh, Transport};

/// A working day's pauses, since every login may cost a one-time code.
const LINGER: &str = "8h";

pub struct SlurmSession {
    pub definition: Definition,
    pub target: SlurmTarget,
    pub store: JobStore,
    /// The latest, which may have ended.
    pub allocation: Option<Allocation>,
}

pub fn dashboard(ray: &RayCluster) -> Dashboard {
    Dashboard::new(&ray.dashboard, &ray.token_file, ray.access)
}

impl SlurmSession {
    pub async fn reach(&ExistingSlurm { definition, target }: &ExistingSlurm<'_>) -> Result<Self> {
        let transport = match &target.login {
            Some(login) => {
                let ssh = Ssh::to(&[], definition.ssh_config(target.config.as_deref())?, false).await;
                Transport::to(ssh, login.clone(), LINGER).await?
            }
            None => Transport::Here,
        };
        let name = &definition.cluster.name;
        let usual = [format!("~/inspan/{name}"), format!("/shared/inspan-$USER/{name}")];
        let candidates: Vec<&str> = match &target.folder {
            Some(folder) => vec![folder],
            None => usual.iter().take(if target.assume_shared { 1 } else { 2 }).map(String::as_str).collect(),
        };
        let mut folder = Folder::locate(&transport, &candidates).await?;
        // A container has no home folder.
        if definition.cluster.stack == StackName::Ray && !folder.starts_here {
            folder.start.clone_from(&folder.path);
        }
        let store = JobStore::new(transport, folder, Some("--me"), None);
        let mut session = Self { definition: definition.clone(), target: target.clone(), store, allocation: None };
        session.allocation = session.find_allocation().await?;
        if let Some(ray) = session.allocation.as_ref().and_then(|allocation| allocation.ray.as_ref()) {
            session.store.ray = dashboard(ray).into();
        }
        Ok(session)
    }

    pub fn name(&self) -> &str {
        &self.definition.cluster.name
    }

    pub fn has_ray(&self) -> bool {
        self.definition.cluster.stack == StackName::Ray
    }

    pub fn live(&self) -> Option<&Allocation> {
        self.allocation.as_ref().filter(|allocation| allocation.is_live())
    }

    pub fn ready_ray(&self) -> Result<&RayCluster> {
        let none = || Error::new(Code::NotUp, format!("`{}` has no allocation", self.name()), "run `inspan up`");
        let allocation = self.live().ok_or_else(none)?;
        allocation.ray.as_ref().ok_or_else(|| {
            let cause = allocation.status(&self.definition.cluster).stack_detail;
            Error::new(Code::NotReady, cause, "`inspan up` waits until Ray is ready")
        })
    }

    /// As Slurm has it now.
    pub async fn find_allocation(&self) -> Result<Option<Allocation>> {
        let id = self.store.ask("look for an allocation", &["latest_allocation"]).await?;
        if id.trim().is_empty() {
            return Ok(None);
        }
        let index = self.store.index_of(id.trim()).await?;
        let Some(record) = index.records.last().filter(|record| record.kind == Kind::Allocation) else {
            return Ok(None);
        };
        let sections =
            Sections::parse(&self.store.ask("look at the allocation", &["show_allocation", &record.token]).await?);
        let time_left = index.queued(record).map(|queued| queued.time_left.to_lowercase()).unwrap_or_default();
        Ok(index.judge(record).map(|job| Allocation::new(job, record.scheduler_id.clone(), time_left, &sections)))
    }

    /// Before anything queues. `ray.sub` makes sure on the nodes themselves.
    pub async fn check_shared(&self, log_folder: Option<&str>) -> Result<()> {
        let other = match log_folder {
            Some(path) => Some(Folder::locate(&self.store.transport, &[path]).await?),
            None => None,
        };
        let mut folders = other.iter().chain([&self.store.folder]).filter(|_| !self.target.assume_shared);
        let Some((folder, why)) = folders.find_map(|folder| Some((&folder.path, folder.unshared.as_ref()?))) else {
            return Ok(());
        };
        let setting = if folder == &self.store.folder.path { "`target.slurm.folder`" } else { "BASE_LOG_DIR" };
        Err(Error::usage(
            format!("the nodes do not share {folder}, where logs go: {why}"),
            format!("set {setting} to a shared folder; if they do share this one, write `assume_shared: true`"),
        ))
    }
}
