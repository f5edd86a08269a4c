//! Bare machines as Podman containers with systemd and sshd. It only supplies them; set-up is that of real ones.
//!
//! Invariant: only containers, networks and volumes that carry our label are ever removed.

mod access;
mod image;
mod machine;
mod podman;

use std::collections::BTreeMap;
use std::path::PathBuf;

use inspan_core::spec::{self, Host, SandboxTarget, Target};
use inspan_core::{Action, Change, Choice, Code, NodeName, State, Subject, counted};
use serde_json::Value;

use self::podman::{podman, podman_json};
use crate::error::at;
use crate::machines::Machines;
use crate::{Error, Reporter, Result, Ssh, Store, local};

const OWNER_LABEL: &str = "inspan.sandbox";
const SHAPE_LABEL: &str = "inspan.shape";

pub(crate) struct Sandbox {
    name: String,
    containers: BTreeMap<u32, Container>,
}

struct Container {
    id: String,
    name: String,
    shape: String,
    running: bool,
    /// The machine's sshd may not be listening yet.
    just_started: bool,
}

/// Makes bare machines, or starts those that exist, and returns the path of their SSH configuration.
pub async fn create(name: &str, shape: &SandboxTarget, reporter: &dyn Reporter) -> Result<PathBuf> {
    spec::check_name(name).and(spec::check_sandbox(shape))?;
    let mut sandbox = Sandbox::find(name).await?;
    if !sandbox.surplus(shape.nodes).is_empty() {
        let cause = format!("the sandbox `{name}` exists, with {}", counted(sandbox.containers.len(), "machine"));
        let fix = format!("choose another name, or run `inspan sandbox delete {name}` first");
        return Err(Error::new(Code::NameTaken, cause, fix));
    }
    if !sandbox.lacking(shape)?.is_empty() {
        sandbox.grow(shape, reporter).await?;
    }
    sandbox.open_access().await
}

/// Returns whether there was anything to delete.
pub async fn delete(name: &str) -> Result<bool> {
    spec::check_name(name)?;
    let existed = Sandbox::find(name).await?.delete().await?;
    let store = Store::of(name)?;
    if let Some(saved) = store.load_live()?
        && matches!(saved.definition()?.cluster.target, Target::Sandbox(_))
    {
        store.set_state(State::Terminated)?;
    }
    Ok(existed)
}

impl Sandbox {
    pub async fn find(name: &str) -> Result<Self> {
        let mut sandbox = Self { name: name.to_owned(), containers: BTreeMap::new() };
        let listed = podman_json(&["ps", "--all", "--format=json", &sandbox.filter()]).await?;
        let container = |entry: &Value| {
            let full_name = entry["Names"][0].as_str()?;
            let container = Container {
                id: entry["Id"].as_str()?.to_owned(),
                name: full_name.to_owned(),
                shape: entry["Labels"][SHAPE_LABEL].as_str()?.to_owned(),
                running: entry["State"] == "running",
                just_started: false,
            };
            Some((full_name.strip_prefix(name)?.strip_prefix('-')?.parse().ok()?, container))
        };
        sandbox.containers = listed.as_array().into_iter().flatten().filter_map(container).collect();
        Ok(sandbox)
    }

    pub fn is_empty(&self) -> bool {
        self.containers.is_empty()
    }

    /// The machines to create or start.
    pub fn lacking(&self, wanted: &SandboxTarget) -> Result<Vec<Change>> {
        let shape = shape_of(wanted);
        if let Some(other) = self.containers.values().find(|container| container.shape != shape) {
            let cause = format!("the sandbox `{}` has machines with {}, not {shape}", self.name, other.shape);
            let fix = format!("only `nodes` can change; run `inspan sandbox delete {}` to start anew", self.name);
            return Err(Error::unsupported(cause, fix));
        }
        let change = |index| match self.containers.get(&index) {
            None => Some(self.change(index, Action::Create, &shape)),
            Some(container) => (!container.running).then(|| self.change(index, Action::Start, "")),
        };
        Ok((0..wanted.nodes).filter_map(change).collect())
    }

    /// The machines beyond the first `count`.
    pub fn surplus(&self, count: u32) -> Vec<Change> {
        self.containers.range(count..).map(|(index, _)| self.change(*index, Action::Remove, "")).collect()
    }

    pub async fn machines(&self, count: u32) -> Result<Machines> {
        let config = self.open_access().await?;
        let host = |index| Host { user: None, name: self.machine_name(index), port: None };
        let hosts: Vec<Host> = (0..count).map(host).collect();
        local::allow_connections(hosts.len())?;
        Ok(Machines { ssh: Ssh::to(&hosts, Some(config), false).await, hosts })
    }

    /// Removes the machines beyond the first `count`.
    pub async fn trim(&self, count: u32) -> Result<()> {
        let ids: Vec<&str> = self.containers.range(count..).map(|(_, container)| container.id.as_str()).collect();
        if !ids.is_empty() {
            // Killed, since their disks go with them. Older releases have no other way to skip the grace period.
            let _already_stopped = podman(["kill"].iter().chain(&ids)).await;
            podman(["rm", "--force", "--volumes"].iter().chain(&ids)).await?;
        }
        Ok(())
    }

    pub async fn delete(&self) -> Result<bool> {
        self.trim(0).await?;
        let mut existed = !self.is_empty();
        for kind in ["network", "volume"] {
            for name in self.owned(kind).await?.lines() {
                podman([kind, "rm", name]).await?;
                existed = true;
            }
        }
        let folder = self.folder()?;
        if folder.exists() {
            std::fs::remove_dir_all(&folder).map_err(at(&folder))?;
        }
        Ok(existed)
    }

    /// The names of our networks or volumes, one a line.
    async fn owned(&self, kind: &str) -> Result<String> {
        Ok(podman([kind, "ls", "--format={{.Name}}", &self.filter()]).await?)
    }

    fn label(&self) -> String {
        format!("--label={OWNER_LABEL}={}", self.name)
    }

    fn filter(&self) -> String {
        format!("--filter=label={OWNER_LABEL}={}", self.name)
    }

    fn machine_name(&self, index: u32) -> String {
        format!("{}-{index}", self.name)
    }

    fn change(&self, index: u32, action: Action, detail: &str) -> Change {
        Change::new(Subject::Node(NodeName(index)), "machine", action, detail)
    }
}

fn shape_of(wanted: &SandboxTarget) -> String {
    let route = if wanted.internet { "a route out" } else { "no route out" };
    format!("{}, {} and {route}", wanted.os.word(), counted(wanted.gpus as usize, "simulated GPU"))
}
