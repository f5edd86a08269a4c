//! `plan` and `up`.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use inspan_core::choice::Choice;
use inspan_core::machines::fleet::{Roster, membership};
use inspan_core::machines::plan::{self, Op, Plan};
use inspan_core::machines::resource::Resource;
use inspan_core::machines::stacks;
use inspan_core::node::NodeName;
use inspan_core::preview::Preview;
use inspan_core::problem::Problem;
use inspan_core::record::Outcome;
use inspan_core::script::Script;
use inspan_core::spec::{Host, StackName, Target};
use inspan_core::status::{State, Status};

use super::conclusion::{Ending, conclude};
use super::execute::Execution;
use super::reboot;
use super::survey::{Manner, Survey};
use super::{Machines, OwnMachines, Source};
use crate::crew::{self, Crew};
use crate::error::{Error, Result};
use crate::operator::{Consent, Operator};
use crate::packages::{Bundle, Installer};
use crate::sandbox::Sandbox;
use crate::store::{Definition, Saved, Store};

const MACHINES_FIRST: &str = "What the nodes need is planned once their machines run.";

struct Draft {
    desired: Vec<Resource>,
    plan: Plan,
    preview: Preview,
    roster: Roster,
}

pub async fn plan(own: &OwnMachines<'_>, consent: Consent, operator: &dyn Operator) -> Result<Preview> {
    let definition = own.definition;
    let cluster = &definition.cluster;
    let store = Store::of(&cluster.name)?;
    let earlier_head = earlier_head(&store, definition)?;
    let (target, surplus) = match own.source {
        Source::Listed(target) => (Machines::listed(definition, target).await?, Vec::new()),
        Source::Sandbox(shape) => {
            let sandbox = Sandbox::find(&cluster.name).await?;
            let lacking = sandbox.lacking(shape)?;
            if !lacking.is_empty() {
                return Ok(Preview { note: Some(MACHINES_FIRST), ..Preview::bare(&cluster.name, lacking) });
            }
            (sandbox.machines(shape.nodes).await?, sandbox.surplus(shape.nodes))
        }
    };
    let mut survey = Survey::take(cluster, &target, manner(definition, consent, false), operator).await?;
    keeps_head(earlier_head, &survey, &target)?;
    let mut preview = draft(&mut survey, consent).await?.preview;
    preview.changes.extend(surplus);
    Ok(preview)
}

pub async fn up(own: &OwnMachines<'_>, consent: Consent, operator: &dyn Operator) -> Result<Status> {
    let definition = own.definition;
    let cluster = &definition.cluster;
    let store = Store::of(&cluster.name)?;
    let _lock = store.lock().await?;
    let operator: &dyn Operator = &store.recording(operator)?;
    let earlier_head = earlier_head(&store, definition)?;

    let bundle = definition.bundle.as_deref().map(Bundle::open).transpose()?;
    let (target, approved) = supply(own, &store, operator).await?;
    let mut survey = Survey::take(cluster, &target, manner(definition, consent, true), operator).await?;
    keeps_head(earlier_head, &survey, &target)?;
    let mut first = draft(&mut survey, consent).await?;
    bundle.as_ref().map_or(Ok(()), |bundle| bundle.covers(&survey.fleet()?, &first.plan))?;
    first.preview.warnings.iter().for_each(|warning| operator.warn(warning));
    let drain = leaving(&survey);
    if drain.is_none() {
        consent.covers(&first.preview)?;
    }
    if !approved {
        operator.ask(&first.preview)?;
    }
    if let Some((nodes, script)) = drain {
        first = drained(&mut survey, &nodes, &script, consent).await?;
    }

    store.save(&Saved::new(definition, State::Installing, first.roster.members.clone()))?;
    let installer =
        || Installer::new(cluster.package_route, &target.ssh, target.head(), operator).with(bundle.as_ref());
    let mut converged = converge(&mut survey, &first, &installer(), consent, operator).await;
    let due = converged.as_ref().map(|ending| reboot::due(cluster, &survey, &ending.outcomes)).unwrap_or_default();
    if !due.is_empty() {
        reboot::reboot(survey, &due, &target, operator).await?;
        survey = Survey::take(cluster, &target, manner(definition, consent, true), operator).await?;
        first = draft(&mut survey, consent).await?;
        consent.covers(&first.preview)?;
        converged = converge(&mut survey, &first, &installer(), consent, operator).await;
    }
    let status = match converged {
        Ok(ending) => conclude(cluster, survey, &first.roster, &ending).await,
        Err(error) => return store.set_state(State::Degraded).map_err(Error::from).and(Err(error)),
    };
    store.set_state(status.state)?;
    if let Target::Sandbox(shape) = &cluster.target {
        Sandbox::find(&cluster.name).await?.trim(shape.nodes).await?;
    }
    Ok(status)
}

/// The part of an `up` that installs the probe, and no other: a faulty node must stay as it is, to be looked at.
pub async fn install_probe(definition: &Definition, target: &Machines, operator: &dyn Operator) -> Result<()> {
    let mut cluster = definition.cluster.clone();
    cluster.check.install_probe = true;
    let mut survey = Survey::take(&cluster, target, Manner { lock: true, skip_unreachable: true }, operator).await?;
    if survey.crew.machines.values().any(|machine| machine.facts.record.is_none()) {
        return Err(Problem::new("not every node has been set up", "run `inspan up` first").into());
    }
    let whole = draft(&mut survey, Consent::default()).await?.plan;
    let plan = whole.only(|step| step.resource == stacks::base::probe::id() || matches!(step.op, Op::Install(_)));
    let installer = Installer::new(cluster.package_route, &target.ssh, target.head(), operator);
    let execution = Execution { plan: &plan, secrets: &survey.secrets, installer: &installer, operator };
    let outcomes = execution.run(&mut survey.crew.links).await;
    join_all(survey.crew.links.values_mut().map(|link| link.shell.run("drop_relayed"))).await;
    let failure = |(node, outcome)| match outcome {
        Outcome::Failed { log, .. } => {
            Some(Problem::new(format!("{node}: PyTorch was not installed:\n{log}"), "mend that, and try again"))
        }
        Outcome::Proved | Outcome::Unfinished => None,
    };
    Error::unless_empty(outcomes.into_iter().filter_map(failure).collect())
}

/// The machines, and whether the operator has agreed to the run already by agreeing to create some.
async fn supply(own: &OwnMachines<'_>, store: &Store, operator: &dyn Operator) -> Result<(Machines, bool)> {
    let definition = own.definition;
    let name = &definition.cluster.name;
    let shape = match own.source {
        Source::Listed(target) => return Ok((Machines::listed(definition, target).await?, false)),
        Source::Sandbox(shape) => shape,
    };
    let mut sandbox = Sandbox::find(name).await?;
    let lacking = sandbox.lacking(shape)?;
    let creates = !lacking.is_empty();
    if creates {
        operator.ask(&Preview { note: Some(MACHINES_FIRST), ..Preview::bare(name, lacking) })?;
        // Saved first, so that `down` finds whatever a failure leaves.
        store.save(&Saved::new(definition, State::Provisioning, Vec::new()))?;
        let grown = sandbox.grow(shape, operator).await;
        store.set_state(if grown.is_ok() { State::Installing } else { State::Failed })?;
        grown?;
    }
    Ok((sandbox.machines(shape.nodes).await?, creates))
}

/// The nodes that have left the file, and the script that drains them in the stack that is running.
fn leaving(survey: &Survey) -> Option<(Vec<NodeName>, Script)> {
    let nodes: Vec<NodeName> = survey.crew.links.keys().filter(|node| !survey.names.contains(node)).copied().collect();
    let running = StackName::from_word(&survey.crew.machines.get(&NodeName::HEAD)?.facts.roster.as_ref()?.stack)?;
    let script = stacks::get(running).drain(&nodes).filter(|_| !nodes.is_empty())?;
    Some((nodes, script))
}

/// Plans again once no new job can start on them, so that none is ended unseen.
async fn drained(survey: &mut Survey, nodes: &[NodeName], script: &Script, consent: Consent) -> Result<Draft> {
    let mut is_drained = false;
    if let Some(head) = survey.crew.links.get_mut(&NodeName::HEAD) {
        // A scheduler that does not answer starts nothing either.
        is_drained = head.shell.run(&script.command_line()).await.is_ok();
    }
    Error::unless_empty(survey.crew.gather().await.into_values().collect())?;
    let draft = draft(survey, consent).await?;
    match consent.covers(&draft.preview) {
        Err(Error::Usage(problem)) if is_drained => {
            let nodes = NodeName::list(nodes.iter().copied());
            let cause = problem.cause.replacen("nothing was changed", &format!("{nodes} was only drained"), 1);
            Err(Error::usage(cause, problem.fix))
        }
        covered => covered.map(|()| draft),
    }
}

async fn draft(survey: &mut Survey, consent: Consent) -> Result<Draft> {
    let fleet = survey.fleet()?;
    let desired = stacks::desired(&fleet)?;
    let nodes = survey.crew.observe(&desired).await?;
    let plan = plan::plan(&desired, &nodes, &fleet.secrets, consent.delete_data)?;
    Ok(Draft { preview: Preview::of(&fleet, plan.changes()), roster: Roster::of(&fleet), desired, plan })
}

async fn converge(
    survey: &mut Survey,
    first: &Draft,
    installer: &Installer<'_>,
    consent: Consent,
    operator: &dyn Operator,
) -> Result<Ending> {
    survey.enrol().await?;
    let ending = execute(survey, &first.plan, installer, operator).await?;
    let installed = first.plan.steps.iter().any(|step| matches!(step.op, Op::Install(_)));
    // The first plan had to foresee what the packages would bring, such as their release.
    if installed && ending.silent.is_empty() && stacks::desired(&survey.fleet()?)? != first.desired {
        operator.stage("Fitting the configuration to what was installed");
        let second = draft(survey, consent).await?;
        consent.covers(&second.preview)?;
        return execute(survey, &second.plan, installer, operator).await;
    }
    Ok(ending)
}

async fn execute(
    survey: &mut Survey,
    plan: &Plan,
    installer: &Installer<'_>,
    operator: &dyn Operator,
) -> Result<Ending> {
    let changing: BTreeSet<NodeName> =
        plan.steps.iter().filter(|step| step.change.is_some()).map(|step| step.node).collect();
    let Crew { links, machines } = &mut survey.crew;
    // No outcome at all means the same.
    let outdated =
        links.iter_mut().filter(|(node, _)| changing.contains(node) && machines[node].facts.outcome.is_some());
    crew::all(outdated.map(|(_, link)| link.set_outcome(&Outcome::Unfinished))).await?;
    let outcomes = Execution { plan, secrets: &survey.secrets, installer, operator }.run(&mut survey.crew.links).await;
    for (node, outcome) in &outcomes {
        if !survey.names.contains(node) && *outcome == Outcome::Proved {
            survey.crew.remove(*node);
        }
    }
    Ok(Ending { outcomes, silent: survey.crew.gather().await })
}

/// A sandbox is disposable, and its surplus machines go whether they answer or not.
fn manner(definition: &Definition, consent: Consent, lock: bool) -> Manner {
    let is_sandbox = matches!(definition.cluster.target, Target::Sandbox(_));
    Manner { lock, skip_unreachable: consent.skip_unreachable || is_sandbox }
}

/// The head of a live cluster of this name.
fn earlier_head(store: &Store, definition: &Definition) -> Result<Option<Host>> {
    Ok(match store.earlier_target(definition)? {
        Some(Target::Ssh(target)) => target.hosts.into_iter().next(),
        _ => None,
    })
}

/// The same machine under a new address has its record to show.
fn keeps_head(earlier: Option<Host>, survey: &Survey, target: &Machines) -> Result<(), Problem> {
    match earlier.filter(|earlier| earlier.place() != target.head().place() && survey.cluster_id().is_none()) {
        Some(earlier) => {
            let cause = format!("the head is {earlier}, but the file now lists {} first", target.head());
            Err(membership::head_change(cause, &earlier.to_string()))
        }
        None => Ok(()),
    }
}
