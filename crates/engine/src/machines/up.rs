//! What `up` plans and does on machines.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use inspan_core::machines::plan::{self, Op, Step};
use inspan_core::machines::{Roster, stacks, unit_id};
use inspan_core::record::Outcome;
use inspan_core::{Choice, Code, NodeName, Preview, Problem, Script, StackName, State, Status, Subject};

use super::conclusion::{Ending, conclude};
use super::discovery::{Discovery, DiscoveryOptions};
use super::execute::{self, NodePlan};
use super::{Machines, OwnMachines, Source, reboot};
use crate::connections::{self, Connections};
use crate::lifecycle::{Approved, Context, NOTHING_CHANGED, Proposal, Run};
use crate::node::NodeLock;
use crate::packages::{Bundle, Installer};
use crate::{Definition, Error, Reporter, Result, Sandbox};

const MACHINES_FIRST: &str = "What the nodes need is planned once their machines run.";

pub struct Up {
    bundle: Option<Bundle>,
    /// `None` while a sandbox lacks machines, which must be made first.
    found: Option<(Machines, Discovery, Proposal<NodePlan>)>,
}

impl OwnMachines<'_> {
    pub(super) async fn plan_machines(&self, context: &Context<'_>) -> Result<Proposal<Up>> {
        let name = &self.definition.cluster.name;
        let bundle = self.definition.bundle.as_deref().map(Bundle::open).transpose()?;
        let machines = match self.source {
            Source::Listed(target) => Machines::listed(self.definition, target).await?,
            Source::Sandbox(shape) => {
                let sandbox = Sandbox::find(name).await?;
                let lacking = sandbox.lacking(shape)?;
                if !lacking.is_empty() {
                    let preview = Preview { note: Some(MACHINES_FIRST), ..Preview::bare(name, lacking) };
                    let begins = Some((State::Provisioning, Vec::new()));
                    return Ok(Proposal { begins, ..Proposal::new(preview, Up { bundle, found: None }) });
                }
                sandbox.machines(shape.nodes).await?
            }
        };
        let mut discovery = self.discover(&machines, context).await?;
        discovery.cluster.k3s.default_to(bundle.as_ref().and_then(Bundle::k3s_release));
        discovery.cluster.slurm.bundled = bundle.as_ref().and_then(Bundle::slurm);
        discovery.cluster.not_bundled = bundle.as_ref().map(Bundle::lacks).unwrap_or_default();
        let plan = self.plan_nodes(&mut discovery, context).await?;
        bundle.as_ref().map_or(Ok(()), |bundle| bundle.covers(&discovery.fleet()?, &plan.plan.plan))?;
        // A node that leaves is drained first, so that its jobs can end and no other starts.
        let deferred = leaving(&discovery).into_iter().flat_map(|(nodes, _)| nodes).map(Subject::Node).collect();
        Ok(Proposal {
            deferred,
            ..Proposal::new(plan.preview.clone(), Up { bundle, found: Some((machines, discovery, plan)) })
        })
    }

    pub(super) async fn bring_up(&self, mut up: Approved<Up>, run: &Run<'_>) -> Result<Status> {
        let (cluster, context, reporter) = (&self.definition.cluster, &run.context, run.context.reporter);
        if let (None, Source::Sandbox(shape)) = (&up.found, self.source) {
            Sandbox::find(&cluster.name).await?.grow(shape, reporter).await?;
            up = run.approve(self.plan_machines(context).await?, "only the machines were started")?;
        }
        let Up { bundle, found } = up.into_plan();
        let stopped = || {
            let fix = "see `podman logs`";
            Problem::new(Code::CommandFailed, "a machine of the sandbox stopped as soon as it had started", fix)
        };
        let (machines, mut discovery, mut plan) = found.ok_or_else(stopped)?;
        let mut so_far = NOTHING_CHANGED.to_owned();
        if let Some((nodes, script)) = leaving(&discovery) {
            // A scheduler that does not answer starts nothing either.
            if let Some(head) = discovery.nodes.links.get_mut(&NodeName::HEAD)
                && head.shell.run(&script.command_line()).await.is_ok()
            {
                so_far = format!("{} was only drained", NodeName::list(nodes));
            }
            Error::unless_empty(discovery.nodes.gather().await.into_values().collect())?;
            plan = self.plan_nodes(&mut discovery, context).await?;
        }
        let mut plan = run.approve(plan, &so_far)?;

        let installer = || Installer::new(cluster.package_route, &machines, bundle.as_ref(), reporter);
        let mut ending = self.converge(&mut discovery, &plan, &installer(), run).await?;
        let due = reboot::due(cluster, &discovery, &ending.outcomes);
        if !due.is_empty() {
            reboot::reboot(discovery, &due, &machines, reporter).await?;
            discovery = self.discover(&machines, context).await?;
            plan = run.approve(self.plan_nodes(&mut discovery, context).await?, "it stopped after the reboot")?;
            ending = self.converge(&mut discovery, &plan, &installer(), run).await?;
        }
        let status = conclude(cluster, discovery, &plan.members, &ending).await;
        if let Source::Sandbox(shape) = self.source {
            Sandbox::find(&cluster.name).await?.trim(shape.nodes).await?;
        }
        Ok(status)
    }

    async fn discover(&self, machines: &Machines, context: &Context<'_>) -> Result<Discovery> {
        let lock = context.will_apply.then(|| NodeLock::new("up", self.definition, context.reporter)).transpose()?;
        // A sandbox's surplus machines go whether they answer or not.
        let skip_unreachable = context.consent.skip_unreachable || matches!(self.source, Source::Sandbox(_));
        let options = DiscoveryOptions { definition: self.definition, lock: lock.as_ref(), skip_unreachable };
        Discovery::take(&self.definition.cluster, machines, options, context.reporter).await
    }

    async fn plan_nodes(&self, discovery: &mut Discovery, context: &Context<'_>) -> Result<Proposal<NodePlan>> {
        let mut plan = plan_nodes(discovery, context.consent.delete_data).await?;
        if let Source::Sandbox(shape) = self.source {
            plan.preview.changes.extend(Sandbox::find(&self.definition.cluster.name).await?.surplus(shape.nodes));
        }
        Ok(plan)
    }

    async fn converge(
        &self,
        discovery: &mut Discovery,
        first: &Approved<NodePlan>,
        installer: &Installer<'_>,
        run: &Run<'_>,
    ) -> Result<Ending> {
        discovery.enrol().await?;
        let ending = execute(discovery, first, installer).await?;
        // The first plan had to foresee what the packages would bring, such as their release, and what /shared holds.
        let reveals = |step: &Step| matches!(step.op, Op::Install(_)) || step.resource == unit_id("shared.mount");
        if first.plan.steps.iter().any(reveals)
            && ending.silent.is_empty()
            && stacks::desired(&discovery.fleet()?)? != first.desired
        {
            run.context.reporter.stage("Fitting the configuration to what was installed");
            let second =
                run.approve(self.plan_nodes(discovery, &run.context).await?, "it stopped after the install")?;
            return execute(discovery, &second, installer).await;
        }
        Ok(ending)
    }
}

/// The part of an `up` that installs the probe, and no other: a faulty node must stay as it is, to be looked at.
pub async fn install_probe(definition: &Definition, machines: &Machines, reporter: &dyn Reporter) -> Result<()> {
    let mut cluster = definition.cluster.clone();
    cluster.check.install_probe = true;
    let lock = NodeLock::new("up", definition, reporter)?;
    let options = DiscoveryOptions { definition, lock: Some(&lock), skip_unreachable: true };
    let mut discovery = Discovery::take(&cluster, machines, options, reporter).await?;
    if discovery.nodes.machines.values().any(|machine| machine.facts.record.is_none()) {
        return Err(Error::new(Code::NotUp, "not every node has been set up", "run `inspan up` first"));
    }
    let whole = plan_nodes(&mut discovery, false).await?.plan.plan;
    let part = whole.only(|step| step.resource == stacks::base::probe::id() || matches!(step.op, Op::Install(_)));
    let plan = &Approved::if_harmless(NodePlan::bare(&cluster.name, part))?;
    let installer = &Installer::new(cluster.package_route, machines, None, reporter);
    let outcomes = execute::run(plan, &discovery.secrets, installer, &mut discovery.nodes.links).await;
    join_all(discovery.nodes.links.values_mut().map(|link| link.shell.run("drop_relayed"))).await;
    execute::check(outcomes, |_| "PyTorch was not installed".to_owned(), "fix that, and try again")
}

/// The nodes that have left the file, and the script that drains them in the stack that is running.
fn leaving(discovery: &Discovery) -> Option<(Vec<NodeName>, Script)> {
    let nodes: Vec<NodeName> =
        discovery.nodes.links.keys().filter(|node| !discovery.names.contains(node)).copied().collect();
    let running = StackName::from_word(&discovery.nodes.machines.get(&NodeName::HEAD)?.facts.roster.as_ref()?.stack)?;
    let script = stacks::get(running).drain(&nodes).filter(|_| !nodes.is_empty())?;
    Some((nodes, script))
}

async fn plan_nodes(discovery: &mut Discovery, delete_data: bool) -> Result<Proposal<NodePlan>> {
    let fleet = discovery.fleet()?;
    let desired = stacks::desired(&fleet)?;
    let plan = plan::plan(&desired, &discovery.nodes.observe(&desired).await?, &fleet.secrets, delete_data)?;
    let members = Roster::of(&fleet).members;
    let (preview, begins) = (Preview::of(&fleet, plan.changes()), Some((State::Installing, members.clone())));
    Ok(Proposal { begins, ..Proposal::new(preview, NodePlan { plan, desired, members }) })
}

async fn execute(discovery: &mut Discovery, plan: &Approved<NodePlan>, installer: &Installer<'_>) -> Result<Ending> {
    let changing: BTreeSet<NodeName> =
        plan.plan.steps.iter().filter(|step| step.change.is_some()).map(|step| step.node).collect();
    let Connections { links, machines } = &mut discovery.nodes;
    // No outcome at all means the same.
    let outdated =
        links.iter_mut().filter(|(node, _)| changing.contains(node) && machines[node].facts.outcome.is_some());
    connections::all(outdated.map(|(_, link)| link.set_outcome(&Outcome::Unfinished))).await?;
    let outcomes = execute::run(plan, &discovery.secrets, installer, &mut discovery.nodes.links).await;
    for (node, outcome) in &outcomes {
        if !discovery.names.contains(node) && *outcome == Outcome::Proved {
            discovery.nodes.remove(*node);
        }
    }
    Ok(Ending { outcomes, silent: discovery.nodes.gather().await })
}
