//! Checks an existing Slurm cluster's nodes from inside an allocation: the Ray cluster's, or one taken for the check.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use inspan_core::health::{self, Complaint, Launcher, Outputs, Round};
use inspan_core::jobs::ADDRESS_OF;
use inspan_core::{Code, Problem, Script, tail};

use super::session::SlurmSession;
use crate::check::{Inspection, Options};
use crate::jobs::Request;
use crate::schedulers::hold::Hold;
use crate::schedulers::{Scheduler, slurm};
use crate::transport::{Failure, Input};
use crate::{Error, Reporter, Result};

pub struct Allocated {
    session: SlurmSession,
    job: String,
    nodes: Vec<health::Node>,
    /// Set if the allocation was taken for this check.
    hold: Option<Hold>,
}

impl Allocated {
    pub async fn take(session: SlurmSession, options: &Options, reporter: &dyn Reporter) -> Result<Self> {
        if options.install_probe {
            let fix = "name a shared Python environment that has PyTorch, as `check: {deep: {probe: PATH}}`";
            return Err(Error::unsupported("inspan installs nothing on an existing Slurm cluster", fix));
        }
        let held = session.live().and_then(|live| Some((live.slurm_id.clone(), &live.ray.as_ref()?.nodes)));
        let held = held.map(|(job, nodes)| (job, nodes.iter().map(|node| node.name.clone()).collect::<Vec<_>>()));
        let (job, names, gpus, hold) =
            match held.filter(|(_, names)| options.nodelist.iter().all(|name| names.contains(name))) {
                Some((job, names)) => (job, names, None, None),
                None => allocate(&session, options, reporter).await?,
            };
        let names = if options.nodelist.is_empty() { names } else { options.nodelist.clone() };
        let mut taken = Self { session, job, nodes: Vec::new(), hold };
        let script = Script { body: format!("{ADDRESS_OF}address_of \"$INSPAN_NODE\"").into(), args: Vec::new() };
        let round = Round { title: String::new(), nodes: names.clone(), script, limit: Duration::from_secs(90) };
        let found = taken.run(&round).await;
        for name in names {
            let said = found.get(&name).cloned().unwrap_or_else(|| Err(String::new()));
            let address = said.clone().ok().and_then(|address| address.trim().parse().ok()).ok_or_else(|| {
                let cause = format!("Slurm ran nothing on {name}: {}", said.unwrap_or_else(|why| why));
                let fix = "tell the cluster's administrators, and check the other nodes with -w";
                Problem::new(Code::CommandFailed, cause, fix)
            })?;
            taken.nodes.push(health::Node { name, address, gpus });
        }
        Ok(taken)
    }
}

/// A job's id, its nodes, the GPUs on each, and the hold on them.
type Taken = (String, Vec<String>, Option<u32>, Option<Hold>);

async fn allocate(session: &SlurmSession, options: &Options, reporter: &dyn Reporter) -> Result<Taken> {
    let request =
        Request { name: Some("inspan-check".into()), nodelist: options.nodelist.clone(), ..Request::default() };
    let target = &session.target;
    let spec = slurm::spec(&session.store, &request, &target.placement, target.nodes, target.gpus_per_node).await?;
    reporter.stage(format!("Asking Slurm for {}", spec.describe()));
    let minutes = health::time_limit(&options.settings(&session.definition.cluster), true).as_secs().div_ceil(60);
    // Most of an hour in that limit is slack, which a partition may take away.
    let (time, least) =
        (format!("--time={minutes}"), format!("--time-min={}", minutes.saturating_sub(50).max(60).min(minutes)));
    let manner: &[&str] = if options.deep { &["--exclusive", &time, &least] } else { &["--immediate=60", "--time=5"] };
    let words = ["salloc"].into_iter().chain(spec.arguments.iter().map(String::as_str)).chain(manner.iter().copied());
    let words: Vec<&str> = words.chain(["sh", "-c", include_str!("scripts/held.sh")]).collect();
    let opened = session.store.transport.open().await?;
    let (hold, said) = Hold::start(opened.as_user(&words, false)).await?;
    let mut words = said.split_whitespace().map(str::to_owned);
    Ok((words.next().unwrap_or_default(), words.collect(), Some(spec.gpus), Some(hold)))
}

#[async_trait(?Send)]
impl Inspection for Allocated {
    fn cluster(&self) -> health::Cluster {
        let folder = &self.session.store.folder;
        let shared = folder.unshared.is_none().then(|| folder.existing.clone());
        health::Cluster { shared, launcher: Some(Launcher::Srun), ..health::Cluster::new(self.nodes.clone()) }
    }

    /// Slurm has just given these nodes out.
    fn complaints(&self) -> Result<Vec<Complaint>, String> {
        Ok(Vec::new())
    }

    async fn run(&self, round: &Round) -> Outputs {
        let (limit, nodes, line) =
            (round.limit.as_secs().to_string(), round.nodes.join(","), round.script.command_line());
        let args = [&*self.job, &limit, &nodes, &line, if self.hold.is_none() { "ray" } else { "" }];
        let said = self.session.store.transport.run(include_str!("scripts/round.sh"), &args, Input::default()).await;
        let said = said.unwrap_or_else(|failure| match failure {
            Failure::Lost(problem) => problem.cause,
            Failure::Refused(said) => said,
        });
        let mut texts = BTreeMap::<&str, String>::new();
        let mut complaints = String::new();
        for line in said.lines() {
            match line.split_once('|').filter(|(node, _)| round.nodes.iter().any(|name| name == node)) {
                Some((node, text)) => texts.entry(node).or_default().extend([text, "\n"]),
                None => complaints.extend([line, "\n"]),
            }
        }
        let outcome = |node: &String| (node.clone(), texts.remove(node.as_str()).ok_or_else(|| tail(&complaints, 2)));
        round.nodes.iter().map(outcome).collect()
    }

    async fn hold(&self) -> Result<Hold> {
        if self.hold.is_some() { Ok(Hold::default()) } else { self.session.hold(&self.nodes).await }
    }

    async fn drained(&self) -> Result<BTreeMap<String, String>> {
        self.session.drained().await
    }

    async fn drain(&self, node: &str, reason: Option<&str>) -> Result<()> {
        self.session.drain(node, reason).await
    }

    async fn end(self: Box<Self>) {
        if let Some(hold) = self.hold {
            hold.release().await;
        }
    }
}
