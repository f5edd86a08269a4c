//! Package steps: straight from a node's sources where it reaches them, and otherwise through this machine.

mod archives;
mod artifacts;
mod built;
mod bundle;
mod cache;
mod programs;
mod published;
mod relay;
mod retry;
mod signed_list;
mod wheels;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::machines::{Artifact, Packages};
use inspan_core::record::Entry;
use inspan_core::spec::PackageRoute;
use inspan_core::{NodeName, apt, join};
use tokio::sync::{Mutex, OnceCell};

pub use self::bundle::{Bundle, make_bundle};
pub use self::cache::{Cache, digest_of};
pub use self::programs::{packed_uv, py_spy};
pub use self::published::read as read_published;
use self::relay::Relay;
use self::wheels::Wheelhouse;
use crate::Reporter;
use crate::machines::Machines;
use crate::node::{Connection, steps};
use crate::ssh::Call;

type Build = Arc<OnceCell<Result<PathBuf, String>>>;

/// Shared by all nodes of one run. Its errors are the end of a step's log.
pub struct Installer<'a> {
    route: PackageRoute,
    relay: Relay<'a>,
    wheels: Wheelhouse,
    builds: Mutex<BTreeMap<String, Build>>,
    /// With a bundle, nothing is fetched.
    bundle: Option<&'a Bundle>,
    pub reporter: &'a dyn Reporter,
}

/// The node that a package step is for.
pub struct Recipient<'a> {
    pub node: NodeName,
    pub link: &'a mut Connection,
    pub reporter: &'a dyn Reporter,
}

impl<'a> Installer<'a> {
    pub fn new(
        route: PackageRoute,
        target: &'a Machines,
        bundle: Option<&'a Bundle>,
        reporter: &'a dyn Reporter,
    ) -> Self {
        Self {
            route,
            relay: Relay::new(target),
            wheels: Wheelhouse::default(),
            builds: Mutex::default(),
            bundle,
            reporter,
        }
    }

    /// Returns the packages that it added.
    pub async fn install(&self, to: &mut Recipient<'_>, packages: &Packages) -> Result<Vec<String>, String> {
        let names = join(&packages.names);
        let route = self.bundle.is_none().then_some(self.route);
        let calls = [
            Some("settle_packages"),
            (route == Some(PackageRoute::Auto)).then_some("sources_answer"),
            route.filter(|route| *route != PackageRoute::Nodes).map(|_| "describe_sources"),
        ];
        let noted = |text| to.reporter.note(to.node, text);
        let [settled, answer, description] =
            to.link.shell.pipeline(calls.map(|step| step.map(Call::Step)), noted).await;
        let direct = settled.and(answer)?.trim().ends_with("yes") || route == Some(PackageRoute::Nodes);
        let (added, install) = if direct {
            let simulation = to.run(&format!("simulate_direct {names}")).await?;
            (apt::newly_installed(&simulation), format!("apt_install {names}"))
        } else {
            let resolution = match self.bundle {
                Some(bundle) => bundle.deliver_packages(&self.relay, to, &names).await?,
                None => self.relay.deliver_packages(to, &description?, &packages.names).await?,
            };
            (resolution.added, format!("install_relayed '{}' {names}", BASE64_STANDARD.encode(resolution.list)))
        };
        let intent = Entry::Installing {
            requested: packages.names.clone(),
            added: added.clone(),
            extra: packages.extra.clone(),
        };
        to.run(&format!("{}\nflush_journal\n{install}", steps::journal(&intent))).await.map(|_| added)
    }

    /// Brings `artifacts` to the node, and runs `step` with the variables that name them.
    pub async fn provision(&self, to: &mut Recipient<'_>, artifacts: &[Artifact], step: &str) -> Result<(), String> {
        let (mut files, mut variables) = (Vec::new(), Vec::new());
        for artifact in artifacts {
            let obtained = match self.bundle {
                Some(bundle) if *artifact != Artifact::KnownFailures => bundle.obtain(artifact),
                _ => self.obtain(to, artifact).await,
            };
            let obtained = match obtained {
                Err(why) if artifact.is_optional() => {
                    if to.node == NodeName::HEAD {
                        self.reporter.warn(format!("the nodes go without {}: {why}", artifact.label()));
                    }
                    continue;
                }
                obtained => obtained?,
            };
            files.extend(obtained.files);
            variables.extend(obtained.variables);
        }
        if variables.is_empty() {
            return to.run(step).await.map(drop);
        }
        self.relay.deliver(to, &files).await?;
        to.run(&format!("export {}\n{step}", join(variables))).await.map(drop)
    }
}

impl Recipient<'_> {
    /// The lists are those of [`inspan_core::machines::plan::Op::Uninstall`].
    pub async fn uninstall(
        &mut self,
        dropped: &[String],
        added: &[String],
        kept: &[String],
        purge: bool,
    ) -> Result<(), String> {
        let ask = join(["removable_packages", &added.join(" "), &dropped.join(" "), &kept.join(" ")]);
        let simulation = self.run(&format!("settle_packages\n{ask}")).await?;
        let removed: Vec<String> = (simulation.lines())
            .filter_map(|line| line.strip_prefix("Remv ")?.split(' ').next().map(str::to_owned))
            .collect();
        if let Some(other) = removed.iter().find(|name| !added.contains(name)) {
            return Err(format!("apt would also remove {other}, which is not ours; run `apt-get -f install` there"));
        }
        let verb = if purge { "purge" } else { "remove" };
        let remove = if removed.is_empty() { String::new() } else { format!("apt_change {verb} {}", join(&removed)) };
        let receipt = steps::journal(&Entry::Purged { requested: dropped.to_vec(), removed });
        self.run(&format!("{remove}\n{receipt}")).await.map(drop)
    }

    async fn run(&mut self, step: &str) -> Result<String, String> {
        self.link.shell.run_noting(step, |text| self.reporter.note(self.node, text)).await
    }
}
