//! Checks nodes from inside pods: the stack's own workers or, with no stack, those of a job made for the check.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::future::join_all;
use inspan_core::health::{self, Complaint, Outputs, Round};
use inspan_core::jobs::JobState;
use inspan_core::kubernetes::health::node_name;
use inspan_core::kubernetes::{SHARED, job};
use inspan_core::objects::item::Reference;
use inspan_core::objects::json::{name, text};
use inspan_core::problem::{Problem, tail};
use inspan_core::script::join;
use inspan_core::spec::StackName;
use inspan_core::status::{State, Status};
use serde_json::{Value, json};

use super::jobs::PodJobs;
use super::link::Link;
use super::site::{Site, core};
use super::watch;
use crate::check::hold::{self, Hold};
use crate::check::{self, DRAINED_ANNOTATION, Inspection, Options};
use crate::error::{Error, Result};
use crate::jobs::{Request, Scheduler};
use crate::operator::Operator;

/// For an image to be pulled. A job that has no room is given up much sooner.
const START_LIMIT: Duration = Duration::from_secs(900);
const ROOM_LIMIT: Duration = Duration::from_secs(30);

pub struct InPods {
    site: Site,
    members: Vec<Member>,
    status: Status,
    /// The job that was made for this check.
    job: Option<String>,
}

struct Member {
    node: health::Node,
    /// The node as Kubernetes names it.
    machine: String,
    link: Link,
}

impl Member {
    fn of(site: &Site, pod: &Value, container: &str, name: &str) -> Option<Self> {
        let own = pod["spec"]["containers"].as_array()?.iter().find(|own| own["name"] == container)?;
        let gpus = text(&own["resources"]["limits"]["nvidia.com/gpu"]).parse().unwrap_or(0);
        let node = health::Node {
            name: name.to_owned(),
            address: text(&pod["status"]["podIP"]).parse().ok()?,
            gpus: Some(gpus),
        };
        Some(Self {
            node,
            machine: text(&pod["spec"]["nodeName"]).to_owned(),
            link: Link::to(&site.api, pod, container),
        })
    }
}

impl InPods {
    pub async fn take(site: Site, options: &Options, operator: &dyn Operator) -> Result<Self> {
        if options.install_probe {
            return Err(Error::usage("inspan installs nothing in pods", "use an image that has nccl-tests or PyTorch"));
        }
        if options.drain && options.nodelist.is_empty() {
            return Err(Error::usage("on an existing cluster, --drain needs the nodes to be named", "add -w NODELIST"));
        }
        let status = site.status().await?;
        let mut taken = Self { site, members: Vec::new(), status, job: None };
        let found = match taken.site.stack() {
            StackName::Ray | StackName::Slurm => taken.workers(options).await,
            StackName::None | StackName::Kubernetes => taken.own_pods(options, operator).await,
        };
        match found {
            Ok(members) => Ok(Self { members, ..taken }),
            Err(error) => {
                Box::new(taken).end().await;
                Err(error)
            }
        }
    }

    async fn workers(&self, options: &Options) -> Result<Vec<Member>> {
        let (site, scene) = (&self.site, self.site.scene().await?);
        let groups = site.live().ok_or_else(|| site.not_up())?.groups.iter().filter(|group| group.works);
        let pods = groups.flat_map(|group| scene.members(group).into_iter().map(move |pod| (pod, &group.container)));
        let mut members: Vec<Member> =
            pods.filter_map(|(pod, container)| Member::of(site, pod, container, node_name(pod))).collect();
        if members.is_empty() {
            return Err(
                Problem::new(format!("no pod runs: {}", self.status.stack_detail), "see `inspan diagnose`").into()
            );
        }
        check::check_listed(options, &members.iter().map(|member| member.node.name.clone()).collect::<Vec<_>>())?;
        members.retain(|member| options.nodelist.is_empty() || options.nodelist.contains(&member.node.name));
        Ok(members)
    }

    async fn own_pods(&mut self, options: &Options, operator: &dyn Operator) -> Result<Vec<Member>> {
        let request = Request {
            // It ends by itself if this process is killed.
            words: vec![format!("trap exit TERM; sleep {} & wait", if options.deep { 3600 } else { 300 })],
            name: Some("inspan-check".into()),
            nodelist: options.nodelist.clone(),
            image: options.image.clone(),
            ..Request::default()
        };
        let (site, jobs, start) = (&self.site, PodJobs::on(self.site.clone()), Instant::now());
        let id = self.job.insert(jobs.submit(&request, operator).await?);
        loop {
            let job = jobs.find(id).await?;
            let scene = watch::scene(&site.api, site.namespace(), &format!("{}={id}", job::ID)).await?;
            let pods = job::pods_of(id, &scene);
            if job.state == JobState::Running {
                return Ok(pods
                    .iter()
                    .filter_map(|pod| Member::of(site, pod, "task", text(&pod["spec"]["nodeName"])))
                    .collect());
            }
            let is_placed = !pods.is_empty() && pods.iter().all(|pod| pod["spec"]["nodeName"].is_string());
            if job.state.is_over() || start.elapsed() > if is_placed { START_LIMIT } else { ROOM_LIMIT } {
                let fix = "a pod sees only the GPUs that it is given, so check free nodes, with -w";
                return Err(Problem::new(format!("the check's pods did not start: {}", job.detail), fix).into());
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }
}

#[async_trait(?Send)]
impl Inspection for InPods {
    fn cluster(&self) -> health::Cluster {
        let nodes = self.members.iter().map(|member| member.node.clone()).collect();
        health::Cluster {
            shared: self.site.settings.volume.is_some().then(|| SHARED.to_owned()),
            ..health::Cluster::new(nodes)
        }
    }

    fn complaints(&self) -> Result<Vec<Complaint>, String> {
        let is_checked = |name: &String| self.members.iter().any(|member| member.node.name == *name);
        let troubled = self.status.nodes.iter().filter(|node| node.state != State::Ready && is_checked(&node.name));
        let own: Vec<Complaint> =
            troubled.map(|node| Complaint { node: Some(node.name.clone()), text: node.detail.clone() }).collect();
        let is_unexplained = own.is_empty() && self.status.state == State::Degraded;
        Ok(if is_unexplained { vec![Complaint { node: None, text: self.status.stack_detail.clone() }] } else { own })
    }

    async fn run(&self, round: &Round) -> Outputs {
        let runs = self.members.iter().filter(|member| round.nodes.contains(&member.node.name)).map(async |member| {
            let line = format!("INSPAN_NODE={} exec {}", member.node.name, round.script.command_line());
            let said =
                match tokio::time::timeout(round.limit, member.link.output(&["sh", "-c", &line], tokio::io::empty()))
                    .await
                {
                    Ok(Ok(ended)) => Ok(String::from_utf8_lossy(&ended.stdout).into_owned()),
                    Ok(Err(problem)) => Err(tail(&problem.cause, 2)),
                    Err(_) => Err(format!("it did not answer within {} seconds", round.limit.as_secs())),
                };
            (member.node.name.clone(), said)
        });
        join_all(runs).await.into_iter().collect()
    }

    async fn hold(&self) -> Result<Hold> {
        let nodes = self.cluster().nodes;
        let line = match self.site.stack() {
            StackName::Ray => join(hold::in_ray("python", &nodes)),
            StackName::Slurm => join(hold::in_slurm(&nodes)),
            StackName::None | StackName::Kubernetes => return Ok(Hold::of_nothing(BTreeSet::new())),
        };
        Ok(Hold::by(self.site.entrance().await?.command(&line)).await?)
    }

    async fn drained(&self) -> Result<BTreeMap<String, String>> {
        let cordoned = self.site.api.list(&core("Node"), "", "", "spec.unschedulable=true").await?;
        let entry = |node: &Value| {
            let member = self.members.iter().find(|member| member.machine == name(node));
            let reason = text(&node["metadata"]["annotations"][DRAINED_ANNOTATION]).to_owned();
            (member.map_or(name(node), |member| &member.node.name).to_owned(), reason)
        };
        Ok(cordoned.iter().map(entry).collect())
    }

    async fn drain(&self, node: &str, reason: Option<&str>) -> Result<()> {
        let machine =
            self.members.iter().find(|member| member.node.name == node).map_or(node, |member| &member.machine);
        let patch = json!({
            "metadata": { "annotations": { DRAINED_ANNOTATION: reason } },
            "spec": { "unschedulable": reason.is_some() },
        });
        Ok(self.site.api.patch(&Reference::new("v1", "Node", "", machine), &patch).await?)
    }

    async fn end(self: Box<Self>) {
        let Some(id) = &self.job else { return };
        if let Ok(Some(job)) = self.site.api.get(&Reference::new("batch/v1", "Job", self.site.namespace(), id)).await {
            // Its pods end by themselves before long.
            let _ = self.site.api.delete(&job).await;
        }
    }
}
