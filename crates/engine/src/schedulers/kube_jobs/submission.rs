//! Turns a request into a Job with its parts.

use std::path::Path;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use inspan_core::jobs::MAX_WORKDIR_BYTES;
use inspan_core::kubernetes::job::admission::{Blockers, Room, wants_pods};
use inspan_core::kubernetes::job::workdir::{PIECE_BYTES, STORE, Workdir};
use inspan_core::kubernetes::job::{self, JobSpec, output};
use inspan_core::kubernetes::{Node, SHARED};
use inspan_core::objects::{Kind, Reference, name};
use inspan_core::spec::kubernetes::{Pull, Volume, check_image};
use inspan_core::{Code, Problem};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::KubeJobs;
use crate::error::at;
use crate::jobs::{Request, workdir};
use crate::kubernetes::api::{Answer, if_allowed};
use crate::kubernetes::discovery::empty_nodes;
use crate::kubernetes::secrets::with_data;
use crate::schedulers::describe_shape;
use crate::transport::{Input, Transport};
use crate::{Error, Reporter, Result, local};

impl KubeJobs {
    pub(super) async fn start(&self, request: &Request, reporter: &dyn Reporter) -> Result<String> {
        let (session, settings) = (&self.session, &self.session.settings);
        request.refuse_slurm_flags("a job here is a Kubernetes Job")?;
        if request.array.is_some() || request.interactive {
            let cause = "--array and --interactive are for Slurm, Ray and the base, but a job here is a Kubernetes Job";
            return Err(Error::unsupported(cause, "run each with --detach; `inspan ssh` opens a shell"));
        }
        if request.requirements.is_some() {
            let cause = "--requirements is for Slurm, Ray and the base, but a job here is a Kubernetes Job";
            return Err(Error::unsupported(cause, "put the packages into an image, and name it with --image"));
        }
        let no_image = || {
            Error::usage("a job on Kubernetes needs an image", "add --image, as in --image nvcr.io/nvidia/pytorch:TAG")
        };
        let image = request.image.as_ref().or(settings.job_image.as_ref()).ok_or_else(no_image)?;
        check_image(image)?;
        let needs_up = matches!(settings.volume, Some(Volume::Claim { .. } | Volume::Nfs { .. }))
            || matches!(settings.pull, Some(Pull::Login { .. }))
            || settings.fabric != Default::default();
        if needs_up && session.live().is_none() {
            return Err(session.definition.not_up().into());
        }
        let (mut count, wanted) = (request.node_count(settings.nodes), request.gpus_per_node.or(settings.gpus));
        let nodes = empty_nodes(&session.api).await?.filter(|_| !settings.autoscaling);
        let gpus = match &nodes {
            Some(nodes) => {
                let open = job::eligible(settings, nodes, wanted);
                wanted.map_or_else(|| job::check_gpus_answer(&open), |_| Ok(()))?;
                // "All" of a cluster's own machines leaves out a head that has no GPU.
                if session.definition.cluster.target.is_machines() {
                    count = request.node_count(open.len().max(1) as u32);
                }
                request.fit(open.iter().map(|node| (node.name.as_str(), node.gpus())), count, wanted, "the cluster")?
            }
            None => wanted.ok_or_else(|| Error::usage("no node tells how many GPUs it has", "add --gpus-per-node"))?,
        };
        // Ids sort by age.
        let id = format!("job-{:x}{}", local::now_in_milliseconds(), local::random_hex(1)?);
        let mut allowed = job::eligible(settings, nodes.as_deref().unwrap_or_default(), wanted);
        allowed.retain(|node| request.nodelist.is_empty() || request.nodelist.contains(&node.name));
        let with_rdma = job::with_rdma(settings, &allowed, count, gpus);
        // The nodes of k3s may have no registry, and so no image but the job's.
        let keeper_image = if self.server.is_some() { image } else { &settings.helper_image };
        let mut order = JobSpec {
            cluster: session.name(),
            settings: with_rdma.as_ref().unwrap_or(settings),
            id: &id,
            name: &request.job_name(),
            image,
            user: std::env::var("USER").ok(),
            words: &request.command(),
            nodes: count,
            nodelist: &request.nodelist,
            gpus,
            has_stall_timeout: request.stall_timeout.is_some(),
            restarts: request.restarts.unwrap_or(0),
            workdir: None,
            queue: self.queue().await?,
            keeper_image: (!request.is_silent).then_some(keeper_image),
        };
        if let Some(nodes) = &nodes {
            order.check(nodes).map_err(|problem| problem.with_code(Code::DoesNotFit))?;
        }
        let mut env = request.variables(order.id, |_| false);
        order.variables().into_iter().for_each(|(name, value)| env.offer(name, value));
        env.set(output::KEY, local::random_hex(16)?);
        let variables = env.reveal().map(|(name, value)| (name, value.as_bytes()));
        let mut parts = [vec![with_data(&order.environment(), variables)], order.services()].concat();
        if let Some(folder) = &request.workdir {
            parts.extend(self.ship(folder, &mut order).await?);
        }
        let with = if with_rdma.is_some() { ", over RDMA" } else { "" };
        reporter.stage(format!("Starting on {}{with}", describe_shape(count, gpus)));
        // A detached job that can never start would keep its nodes from this one.
        if let (Ok(earlier), Ok(snapshot)) = (self.objects().await, session.snapshot().await) {
            let _ = self.tend_jobs(&earlier, &snapshot).await;
        }
        match self.create(&order, nodes.as_deref(), parts, reporter).await {
            Err(error) if error.status == 404 => {
                Err(Problem { cause: error.message, ..session.definition.not_up() }.into())
            }
            created => Ok(created.map(|()| id.clone())?),
        }
    }

    /// Kueue's LocalQueue for jobs, if the namespace has one.
    async fn queue(&self) -> Result<Option<String>> {
        let (session, settings) = (&self.session, &self.session.settings);
        let mut queues = Vec::new();
        for version in ["kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1"] {
            if queues.is_empty() {
                let found = session.api.list(&Kind::new(version, "LocalQueue"), session.namespace(), "", "").await;
                let Some(found) = if_allowed(found)? else { return Ok(settings.queue.clone()) };
                queues = found;
            }
        }
        Ok(job::choose_queue(settings, &queues.iter().map(name).collect::<Vec<_>>())?)
    }

    /// Sends the folder to the shared volume, or else returns it as Secrets.
    async fn ship(&self, folder: &Path, order: &mut JobSpec<'_>) -> Result<Vec<Value>> {
        let (archive, size) = pack(folder)?;
        let has_volume = self.session.settings.volume.is_some();
        if has_volume && size > PIECE_BYTES as u64 {
            match self.store(order.id, archive.path(), size).await {
                Ok(path) => {
                    order.workdir = Some(Workdir::Shared(path));
                    return Ok(Vec::new());
                }
                Err(error) if size > MAX_WORKDIR_BYTES => return Err(error),
                // The volume may be one that is only read.
                Err(_) => {}
            }
        }
        if size > MAX_WORKDIR_BYTES {
            let (folder, size) = (folder.display(), size.div_ceil(1 << 20));
            let cause = format!("{folder} packs to {size} MiB, and without {SHARED} a job can carry 100 MiB");
            return Err(Error::usage(cause, "list large files in .inspanignore, or give the cluster a `volume`"));
        }
        let bytes = std::fs::read(archive.path()).map_err(at(archive.path()))?;
        order.workdir = Some(Workdir::Secrets(bytes.chunks(PIECE_BYTES).len()));
        let secret = |(number, piece)| {
            let object = order.piece(number);
            with_data(&object, [(name(&object.body), piece)])
        };
        Ok(bytes.chunks(PIECE_BYTES).enumerate().map(secret).collect())
    }

    /// Returns the archive's path in the volume.
    async fn store(&self, id: &str, archive: &Path, size: u64) -> Result<String> {
        let (session, jobs) = (&self.session, self.objects().await?);
        let own = [
            format!("{}.{}", session.namespace(), session.name()),
            id.into(),
            local::random_hex(16)?,
            size.to_string(),
        ];
        let unfinished = jobs.iter().filter(|job| wants_pods(job)).map(name);
        let arguments: Vec<&str> = own.iter().map(String::as_str).chain(unfinished).collect();
        let send = async |transport: Transport| {
            let stored = transport.run(STORE, &arguments, Input { bytes: &[], file: Some(archive) }).await;
            Ok(stored
                .map_err(|failure| failure.explain(&format!("send the folder to {SHARED}")))?
                .trim_end()
                .to_owned())
        };
        match &self.server {
            Some(server) => send(server.transport.clone()).await,
            None => session.with_helper(async |exec| send(Transport::Pod(exec.into())).await).await,
        }
    }

    /// The Job comes first, so that it owns each part from the start, but stopped, so that no pod lacks a part.
    async fn create(
        &self,
        order: &JobSpec<'_>,
        nodes: Option<&[Node]>,
        parts: Vec<Value>,
        reporter: &dyn Reporter,
    ) -> Answer<()> {
        let api = &self.session.api;
        let job = match nodes.filter(|_| order.queue.is_none()) {
            Some(nodes) => self.create_in_turn(order, nodes).await?,
            None => api.apply(&order.job(&Blockers::default()).body, false).await?,
        };
        let apply = async |mut part: Value| {
            // Not its controller: Kueue would suspend the keeper of a job that waits, and never resume it.
            let owner =
                json!({ "apiVersion": "batch/v1", "kind": "Job", "name": order.id, "uid": job["metadata"]["uid"] });
            part["metadata"]["ownerReferences"] = json!([owner]);
            api.apply(&part, false).await
        };
        for part in parts {
            if let Err(error) = apply(part).await {
                return api.delete(&job).await.and(Err(error));
            }
        }
        for part in order.keeper() {
            if let Err(error) = apply(part).await {
                reporter.warn(format!("the output of pods that are stopped will not be kept: {}", error.message));
                break;
            }
        }
        api.patch(&Reference::of(&job), &job::submitted(&job)).await
    }

    /// Of two that are submitted at once, at least one sees the other afterwards, and begins again.
    async fn create_in_turn(&self, order: &JobSpec<'_>, nodes: &[Node]) -> Answer<Value> {
        let api = &self.session.api;
        loop {
            let (jobs, pods) = (self.objects().await?, self.live_pods().await?);
            let job = api.apply(&order.job(&Room::new(nodes, &pods, &jobs).blockers(order)).body, false).await?;
            let is_known =
                |other: &Value| jobs.iter().chain([&job]).any(|own| own["metadata"]["uid"] == other["metadata"]["uid"]);
            let is_rival = |other: &Value| !is_known(other) && (order.nodes > 1 || other["spec"]["parallelism"] != 1);
            if !self.objects().await?.iter().any(is_rival) {
                return Ok(job);
            }
            api.delete(&job).await?;
            // Ids end in a random byte, so the two do not meet again.
            let pause = order.id.bytes().rev().take(2).fold(0, |sum, byte| sum * 31 + u64::from(byte)) % 500;
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
    }
}

fn pack(folder: &Path) -> Result<(NamedTempFile, u64)> {
    let scratch = std::env::temp_dir();
    let file = NamedTempFile::new().map_err(at(&scratch))?;
    let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::fast()));
    workdir::add_to_tar(&mut archive, folder, Path::new("work"))?;
    let file = archive.into_inner().and_then(GzEncoder::finish).map_err(at(&scratch))?;
    let size = file.as_file().metadata().map_err(at(&scratch))?.len();
    Ok((file, size))
}
