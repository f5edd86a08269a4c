//! `down`: a plan in which every node should have nothing.

use inspan_core::machines::plan;
use inspan_core::preview::Preview;
use inspan_core::problem::Problem;
use inspan_core::record::Outcome;
use inspan_core::secret::Fingerprints;
use inspan_core::spec::{PackageRoute, Target};
use inspan_core::status::{State, Status};

use super::census::{self, Found, Visit};
use super::execute::Execution;
use super::{Machines, OwnMachines, Source};
use crate::crew::{self, Crew};
use crate::error::{Error, Result};
use crate::operator::{Consent, Operator};
use crate::packages::Installer;
use crate::sandbox::Sandbox;
use crate::secrets::Secrets;
use crate::store::{Definition, Store};

pub async fn down(own: &OwnMachines<'_>, consent: Consent, operator: &dyn Operator) -> Result<Status> {
    let definition = own.definition;
    let cluster = &definition.cluster;
    let store = Store::of(&cluster.name)?;
    let _lock = store.lock().await?;
    let operator: &dyn Operator = &store.recording(operator)?;
    // A file may describe another cluster of the same name than the one that is remembered.
    let saved = store.load_live()?.filter(|saved| saved.definition().is_ok_and(|own| same_place(&own, definition)));
    if definition.remembered && saved.is_none() {
        return Ok(Status::bare(cluster, State::Terminated, "it was down already"));
    }

    match own.source {
        Source::Sandbox(_) => {
            let sandbox = Sandbox::find(&cluster.name).await?;
            operator.ask(&Preview::bare(&cluster.name, sandbox.surplus(0)))?;
            operator.stage("Removing the sandbox");
            sandbox.delete().await?;
        }
        Source::Listed(target) => {
            let target = Machines::listed(definition, target).await?;
            operator.stage("Looking for the cluster's nodes");
            let remembered = saved.as_ref().map_or(&[][..], |saved| &saved.members);
            let crew = members(census::take(&cluster.name, &target, remembered).await, consent, operator)?;
            undo(&cluster.name, crew, &target, consent, operator).await?;
        }
    }
    if saved.is_some() {
        store.set_state(State::Terminated)?;
    }
    Ok(Status::bare(cluster, State::Terminated, "it was taken down"))
}

fn same_place(one: &Definition, other: &Definition) -> bool {
    match (&one.cluster.target, &other.cluster.target) {
        (Target::Ssh(one), Target::Ssh(other)) => one.hosts[0].place() == other.hosts[0].place(),
        (one, other) => one.kind() == other.kind(),
    }
}

fn members(census: Vec<Visit>, consent: Consent, operator: &dyn Operator) -> Result<Crew> {
    let (mut crew, mut unreachable) = (Crew::default(), Vec::new());
    for visit in census {
        match visit.found {
            Found::Reached(reached) if reached.1.facts.record.is_none() => {}
            Found::Reached(reached) => crew.add(visit.node, reached.0, reached.1),
            Found::Unreachable(problem) if !consent.skip_unreachable => {
                let fix = format!("{}; if it is gone for good, add --skip-unreachable", problem.fix);
                unreachable.push(Problem { fix, ..problem });
            }
            Found::Stranger(problem) | Found::Unreachable(problem) => {
                operator.warn(format!("left as it is: {}", problem.cause));
            }
        }
    }
    Error::unless_empty(unreachable).map(|()| crew)
}

async fn undo(name: &str, mut crew: Crew, target: &Machines, consent: Consent, operator: &dyn Operator) -> Result<()> {
    crew.lock("down").await?;
    let plan = plan::plan(&[], &crew.observe(&[]).await?, &Fingerprints::default(), consent.delete_data)?;
    let preview = Preview::bare(name, plan.changes());
    consent.covers(&preview)?;
    operator.ask(&preview)?;

    let recorded = crew.links.values_mut().zip(crew.machines.values()).filter(|(_, own)| own.facts.record.is_some());
    crew::all(recorded.map(|(link, _)| link.set_outcome(&Outcome::Unfinished))).await?;
    let installer = Installer::new(PackageRoute::Nodes, &target.ssh, target.head(), operator);
    let execution = Execution { plan: &plan, secrets: &Secrets::default(), installer: &installer, operator };
    let failures = execution.run(&mut crew.links).await.into_iter().filter_map(|(node, outcome)| match outcome {
        Outcome::Failed { step, log } => {
            let fix = "mend that, and run `inspan down` again; it carries on from there";
            Some(Problem::new(format!("{node}: could not undo {step}:\n{log}"), fix))
        }
        Outcome::Proved | Outcome::Unfinished => None,
    });
    Error::unless_empty(failures.collect())
}
