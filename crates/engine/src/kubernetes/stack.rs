//! Ray and Slurm in pods, through the same job desk as on machines: the head or the login is its gate.

use async_trait::async_trait;
use inspan_core::choice::Choice;
use inspan_core::jobs::queue::SlurmNode;
use inspan_core::jobs::sbatch::Placement;
use inspan_core::jobs::{Job, ray, unfinished};
use inspan_core::kubernetes::blueprint::Group;
use inspan_core::kubernetes::health::{self, Scene};
use inspan_core::kubernetes::{PROVE_RAY, PROVE_SLURM, RAY_TOKEN_FILE, SEE_CUDA, SHARED};
use inspan_core::machines::stacks::ray::{DASHBOARD, PROOF};
use inspan_core::objects::json::text;
use inspan_core::problem::Problem;
use inspan_core::spec::StackName;
use tokio::net::TcpStream;

use super::site::Site;
use crate::error::{Error, Result};
use crate::gate::{Failure, Gate, Input};
use crate::jobs::desk::{Desk, Folder};
use crate::jobs::ray::{Dashboard, DashboardTunnel};
use crate::jobs::{Poll, Request, Scheduler, slurm};
use crate::operator::Operator;
use crate::tunnel::{Destination, Introduction};

pub struct StackScheduler {
    site: Site,
    desk: Desk,
}

struct RayTunnel(Site);

impl Site {
    fn dashboard(&self) -> Dashboard {
        let token_file = if self.definition.cluster.ray.uses_token() { RAY_TOKEN_FILE } else { "/dev/null" };
        Dashboard { address: DASHBOARD.to_owned(), token_file: token_file.to_owned() }
    }

    async fn desk(&self) -> Result<Desk> {
        let (gate, name) = (Gate::Pod(self.entrance().await?.into()), self.name());
        let (shared, own) = (format!("{SHARED}/inspan-$USER/{name}"), format!("~/inspan/{name}"));
        let candidates = [shared.as_str(), &own];
        let mut folder = Folder::locate(&gate, &candidates[usize::from(self.settings.volume.is_none())..]).await?;
        // What a claim is made of says nothing about who shares it.
        folder.unshared = (!folder.path.starts_with(SHARED)).then(|| "it is in the pod".to_owned());
        let is_ray = self.stack() == StackName::Ray;
        // A driver starts in its image's own folder.
        (folder.start, folder.starts_here) = (if is_ray { "" } else { SHARED }.to_owned(), false);
        Ok(Desk::new(gate, folder, (!is_ray).then_some("--all"), is_ray.then(|| self.dashboard())))
    }

    pub async fn stack_scheduler(self) -> Result<StackScheduler> {
        Ok(StackScheduler { desk: self.desk().await?, site: self })
    }

    pub async fn slurm_nodes(&self) -> Result<Vec<SlurmNode>> {
        Ok(slurm::eligible(&self.desk().await?, &Placement::default()).await?.0)
    }

    /// The ids of the jobs that would end with the stack's pods. What cannot be asked may be at work.
    pub async fn work(&self) -> Vec<String> {
        self.ask_for_work().await.unwrap_or_else(|_| vec!["unknown, since the scheduler does not answer".to_owned()])
    }

    async fn ask_for_work(&self) -> Result<Vec<String>> {
        let (scene, is_ray) = (self.scene().await?, self.stack() == StackName::Ray);
        let groups = self.live().into_iter().flat_map(|record| &record.groups);
        // Ray's jobs end with its head. Slurm's go on in the workers.
        let holders = groups.filter(|group| group.works && (group.is_entrance || !is_ray));
        if !holders.flat_map(|group| scene.members(group)).any(|pod| pod["status"]["phase"] == "Running") {
            return Ok(Vec::new());
        }
        let ledger = self.desk().await?.ledger().await?;
        Ok(if is_ray { ray::unfinished(ledger.ray_jobs()) } else { unfinished(ledger.jobs()) })
    }

    pub async fn prove(&self, groups: &[Group], scene: &Scene) -> Result<(), Problem> {
        let gate = Gate::Pod(self.entrance_in(scene).ok_or_else(|| self.no_entrance())?.into());
        let pods: Vec<_> = groups.iter().filter(|group| group.works).flat_map(|group| scene.members(group)).collect();
        let (script, arguments): (_, Vec<String>) = if self.stack() == StackName::Ray {
            let expected = pods.iter().map(|pod| format!("{}={}", text(&pod["status"]["podIP"]), health::gpus(pod)));
            (PROVE_RAY, [PROOF.to_owned()].into_iter().chain(expected).collect())
        } else {
            let gpus = pods.iter().map(|pod| health::gpus(pod)).min().unwrap_or_default();
            let nodes = pods.iter().map(|pod| health::node_name(pod).to_owned());
            (
                PROVE_SLURM,
                [self.definition.cluster.slurm.partition.clone(), gpus.to_string()].into_iter().chain(nodes).collect(),
            )
        };
        run_proof(&gate, script, arguments).await?;
        if self.settings.proves_cuda && self.stack() == StackName::Ray {
            let with_gpus = pods.iter().filter(|pod| health::gpus(pod) > 0);
            let nodes = with_gpus.map(|pod| {
                format!("{}={}={}", text(&pod["status"]["podIP"]), health::gpus(pod), health::node_name(pod))
            });
            run_proof(&gate, PROVE_RAY, [SEE_CUDA.to_owned()].into_iter().chain(nodes).collect()).await?;
        }
        Ok(())
    }

    pub async fn tunnel(self) -> Result<Box<dyn Destination>> {
        if self.stack() != StackName::Ray {
            let cause = format!("the stack `{}` has no service to reach", self.stack().word());
            return Err(Error::usage(
                cause,
                "for a port of your own, use `kubectl port-forward` with `inspan kubeconfig`",
            ));
        }
        Ok(Box::new(RayTunnel(self)))
    }
}

async fn run_proof(gate: &Gate, script: &str, arguments: Vec<String>) -> Result<(), Problem> {
    match gate.run(script, &arguments.iter().map(String::as_str).collect::<Vec<_>>(), Input::default()).await {
        Ok(_) => Ok(()),
        Err(Failure::Lost(problem)) => Err(problem),
        Err(Failure::Refused(said)) => Err(Problem::new(format!("the pods run, but a task did not: {said}"), "")),
    }
}

#[async_trait(?Send)]
impl Scheduler for StackScheduler {
    async fn submit(&self, request: &Request, operator: &dyn Operator) -> Result<String> {
        let (site, desk) = (&self.site, &self.desk);
        if let Some(dashboard) = desk.ray.get() {
            request.refuse_slurm_flags("the stack is `ray`")?;
            let nodes = site.scene().await?.nodes(site.live().map_or(&[], |record| &record.groups));
            let mut nodes: Vec<(&str, u32)> = nodes.iter().map(|node| (node.name.as_str(), node.gpus as u32)).collect();
            // A head without GPUs takes no tasks, and comes first.
            nodes.drain(..nodes.len().saturating_sub(site.settings.nodes as usize));
            return dashboard.submit(desk, request, &nodes).await;
        }
        if desk.folder.unshared.is_some() {
            let fix = "give the cluster a `volume` that root can write, or use sbatch through `inspan ssh`";
            return Err(Error::usage("the pods share no folder where a job's log can go", fix));
        }
        let order = slurm::order(desk, request, &request.placement, 1, None).await?;
        slurm::submit(desk, request, &order, &self.site.definition.cluster.check, operator).await
    }

    async fn list(&self) -> Result<Vec<Job>> {
        Ok(self.desk.ledger().await?.jobs())
    }

    async fn poll(&self, id: &str, offset: u64) -> Result<Poll> {
        match self.desk.poll(id, offset).await {
            // The pod may have been replaced by one of another name.
            Err(Error::Problems(_)) => self.site.desk().await?.poll(id, offset).await,
            poll => poll,
        }
    }

    async fn cancel(&self, id: &str) -> Result<()> {
        self.desk.cancel(id).await
    }
}

impl RayTunnel {
    /// Found anew each time, since a head that is replaced has another name.
    async fn through_the_head(&self) -> Result<DashboardTunnel, Problem> {
        let site = &self.0;
        let gate = Gate::Pod(site.entrance_in(&site.scene().await?).ok_or_else(|| site.no_entrance())?.into());
        Ok(DashboardTunnel { cluster: site.name().to_owned(), gate, dashboard: site.dashboard() })
    }
}

#[async_trait(?Send)]
impl Destination for RayTunnel {
    fn usual_port(&self) -> u16 {
        8265
    }

    async fn introduce(&self, port: u16) -> Result<Introduction> {
        let mut introduction = self.through_the_head().await?.introduce(port).await?;
        if !self.0.definition.cluster.ray.uses_token() {
            introduction.env.remove("RAY_AUTH_TOKEN_PATH");
            introduction.env.insert("RAY_AUTH_MODE", "disabled".to_owned());
        }
        Ok(introduction)
    }

    async fn carry(&self, client: TcpStream) -> Result<(), Problem> {
        self.through_the_head().await?.carry(client).await
    }
}
