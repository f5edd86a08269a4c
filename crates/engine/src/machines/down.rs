//! `down` on machines: a plan in which every node should have nothing.

use inspan_core::machines::plan;
use inspan_core::record::Outcome;
use inspan_core::secret::Fingerprints;
use inspan_core::spec::PackageRoute;
use inspan_core::{Code, NodeName, Preview, Problem};

use super::execute::{self, NodePlan};
use super::members::{Found, Visit, discover_members};
use super::{Machines, OwnMachines, Source};
use crate::connections::{self, Connections};
use crate::lifecycle::{Approved, Context, NOTHING_CHANGED, Proposal, Run};
use crate::node::NodeLock;
use crate::packages::Installer;
use crate::ssh::refusal;
use crate::{Error, Result, Sandbox, Secrets};

pub enum Down {
    Nothing,
    Sandbox(Sandbox),
    Nodes(Machines, Connections, Box<Proposal<NodePlan>>),
}

impl OwnMachines<'_> {
    pub(super) async fn plan_removal(&self, context: &Context<'_>) -> Result<Proposal<Down>> {
        let name = &self.definition.cluster.name;
        let target = match self.source {
            // The machines may be someone else's by now.
            _ if self.definition.remembered && context.saved.is_none() => {
                return Ok(Proposal::new(Preview::default(), Down::Nothing));
            }
            Source::Sandbox(_) => {
                let sandbox = Sandbox::find(name).await?;
                return Ok(Proposal::new(Preview::bare(name, sandbox.surplus(0)), Down::Sandbox(sandbox)));
            }
            Source::Listed(target) => Machines::listed(self.definition, target).await?,
        };
        context.reporter.stage("Looking for the cluster's nodes");
        let remembered = context.saved.as_ref().map_or(&[][..], |saved| &saved.members);
        let mut connections = reached(discover_members(name, &target, remembered).await, context)?;
        connections.lock(&NodeLock::new("down", self.definition, context.reporter)?).await?;
        let plan =
            plan::plan(&[], &connections.observe(&[]).await?, &Fingerprints::default(), context.consent.delete_data)?;
        let plan = NodePlan::bare(name, plan);
        Ok(Proposal::new(plan.preview.clone(), Down::Nodes(target, connections, plan.into())))
    }
}

pub async fn take_down(down: Approved<Down>, run: &Run<'_>) -> Result<&'static str> {
    let reporter = run.context.reporter;
    match down.into_plan() {
        Down::Nothing => return Ok("it was down already"),
        Down::Sandbox(sandbox) => {
            reporter.stage("Removing the sandbox");
            reporter.steps(&sandbox.surplus(0), sandbox.delete()).await?;
        }
        Down::Nodes(target, mut connections, plan) => {
            let plan = &run.approve(*plan, NOTHING_CHANGED)?;
            let links = connections.links.values_mut().zip(connections.machines.values());
            let recorded = links.filter(|(_, machine)| machine.facts.record.is_some());
            connections::all(recorded.map(|(link, _)| link.set_outcome(&Outcome::Unfinished))).await?;
            let installer = &Installer::new(PackageRoute::Nodes, &target, None, reporter);
            let outcomes = execute::run(plan, &Secrets::default(), installer, &mut connections.links).await;
            let fix = "fix that, and run `inspan down` again; it carries on from there";
            execute::check(outcomes, |step| format!("could not undo {step}"), fix)?;
        }
    }
    Ok("it was taken down")
}

fn reached(visits: Vec<Visit>, context: &Context<'_>) -> Result<Connections> {
    let (mut connections, mut unreachable) = (Connections::default(), Vec::new());
    for visit in visits {
        match visit.found {
            Found::Reached(reached) if reached.1.facts.record.is_none() => {}
            Found::Reached(reached) => connections.add(visit.node, reached.0, reached.1),
            Found::Unreachable(problem) if visit.node == NodeName::HEAD && refusal::lacks_sudo(&problem) => {
                return Err(problem.into());
            }
            Found::Unreachable(problem) if !context.consent.skip_unreachable => {
                let fix = format!("{}; if it is gone for good, add --skip-unreachable", problem.fix);
                unreachable.push(Problem { fix, ..problem.with_code(Code::NeedsSkipUnreachable) });
            }
            Found::Stranger(problem) | Found::Unreachable(problem) => {
                context.reporter.warn(format!("left as it is: {}", problem.cause));
            }
        }
    }
    Error::unless_empty(unreachable).map(|()| connections)
}
