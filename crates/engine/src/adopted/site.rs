//! An adopted cluster once its login host has answered: the folder, and the allocation if there is one.

use inspan_core::adopted::allocation::{Allocation, RayCluster};
use inspan_core::jobs::ledger::Kind;
use inspan_core::problem::Problem;
use inspan_core::sections::Sections;
use inspan_core::spec::StackName;
use inspan_core::spec::adopted::SlurmTarget;

use crate::error::{Error, Result};
use crate::gate::{Gate, Input};
use crate::jobs::desk::{Desk, Folder};
use crate::jobs::ray::Dashboard;
use crate::ssh::Ssh;
use crate::store::Definition;

/// A working day's pauses, since every login may cost a one-time code.
const LINGER: &str = "8h";

pub struct Site {
    pub definition: Definition,
    pub target: SlurmTarget,
    pub desk: Desk,
    /// The latest, which may have ended.
    pub allocation: Option<Allocation>,
}

pub fn dashboard(ray: &RayCluster) -> Dashboard {
    Dashboard { address: ray.dashboard.clone(), token_file: ray.token_file.clone() }
}

impl Site {
    pub async fn reach(definition: &Definition, target: &SlurmTarget) -> Result<Self> {
        let gate = match &target.login {
            Some(login) => {
                let ssh = Ssh::to(&[], definition.ssh_config(target.config.as_deref())?, false).await;
                Gate::to(ssh, login.clone(), LINGER).await?
            }
            None => Gate::HERE,
        };
        let name = &definition.cluster.name;
        let usual = [format!("~/inspan/{name}"), format!("/shared/inspan-$USER/{name}")];
        let candidates: Vec<&str> = match &target.folder {
            Some(folder) => vec![folder],
            None => usual.iter().take(if target.assume_shared { 1 } else { 2 }).map(String::as_str).collect(),
        };
        let mut folder = Folder::locate(&gate, &candidates).await?;
        // A container has no home folder.
        if definition.cluster.stack == StackName::Ray && !folder.starts_here {
            folder.start.clone_from(&folder.path);
        }
        let desk = Desk::new(gate, folder, Some("--me"), None);
        let mut site = Self { definition: definition.clone(), target: target.clone(), desk, allocation: None };
        site.allocation = site.find_allocation().await?;
        if let Some(ray) = site.allocation.as_ref().and_then(|own| own.ray.as_ref()) {
            site.desk.ray = dashboard(ray).into();
        }
        Ok(site)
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
        let not_yet = |own: &Allocation| {
            Problem::new(own.status(&self.definition.cluster).stack_detail, "`inspan up` waits until Ray is ready")
        };
        let none = || Problem::new(format!("`{}` has no allocation", self.name()), "run `inspan up` with its file");
        let allocation = self.live().ok_or_else(none)?;
        Ok(allocation.ray.as_ref().ok_or_else(|| not_yet(allocation))?)
    }

    /// As Slurm has it now.
    pub async fn find_allocation(&self) -> Result<Option<Allocation>> {
        let id = self.desk.call(&["latest_allocation"], Input::default()).await;
        let id = id.map_err(|failure| failure.explain("look for an allocation"))?;
        if id.trim().is_empty() {
            return Ok(None);
        }
        let ledger = self.desk.ledger_of(id.trim()).await?;
        let Some(record) = ledger.records.last().filter(|record| record.kind == Kind::Allocation) else {
            return Ok(None);
        };
        let described = self.desk.call(&["show_allocation", &record.token], Input::default()).await;
        let sections = Sections::parse(&described.map_err(|failure| failure.explain("look at the allocation"))?);
        let time_left = ledger.queued(record).map(|queued| queued.time_left.to_lowercase()).unwrap_or_default();
        Ok(ledger.judge(record).map(|job| Allocation::new(job, time_left, &sections)))
    }

    /// Before anything queues. `ray.sub` makes sure on the nodes themselves.
    pub async fn check_shared(&self, log_folder: Option<&str>) -> Result<()> {
        let other = match log_folder {
            Some(path) => Some(Folder::locate(&self.desk.gate, &[path]).await?),
            None => None,
        };
        let mut folders = other.iter().chain([&self.desk.folder]).filter(|_| !self.target.assume_shared);
        let Some((folder, why)) = folders.find_map(|folder| Some((&folder.path, folder.unshared.as_ref()?))) else {
            return Ok(());
        };
        let setting = if folder == &self.desk.folder.path { "`target.slurm.folder`" } else { "BASE_LOG_DIR" };
        Err(Error::usage(
            format!("the nodes do not share {folder}, where logs go: {why}"),
            format!("set {setting} to a shared folder; if they do share this one, write `assume_shared: true`"),
        ))
    }
}
