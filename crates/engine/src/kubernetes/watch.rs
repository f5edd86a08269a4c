//! Waits for pods, and stops as soon as it is certain that one cannot start.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use inspan_core::kubernetes::blueprint::Group;
use inspan_core::kubernetes::health::{self, Health, Scene, Trouble};
use inspan_core::objects::item::Reference;
use inspan_core::problem::{Problem, counted, tail};

use super::api::{Answer, Api, if_allowed};
use super::site::{Site, core};
use super::survey::empty_nodes;
use crate::operator::Operator;

/// Images of tens of gigabytes take much of it.
const LIMIT: Duration = Duration::from_secs(45 * 60);
/// A managed control plane is away for a moment when it grows.
const SILENCE: Duration = Duration::from_secs(90);

pub async fn scene(api: &Api, namespace: &str, labels: &str) -> Answer<Scene> {
    let (pods, events) = (core("Pod"), core("Event"));
    let (pods, warnings) =
        tokio::join!(api.list(&pods, namespace, labels, ""), api.list(&events, namespace, "", "type=Warning"));
    Ok(Scene { pods: pods?, warnings: if_allowed(warnings)?.unwrap_or_default(), autoscaling: false })
}

/// For how long each subject has had trouble.
#[derive(Default)]
pub struct Doubts(BTreeMap<String, Instant>);

impl Doubts {
    pub fn has_certain(&mut self, troubles: &[Trouble]) -> bool {
        // A crashing pod looks well whenever it has just started again, so one that is gone from the list is let off.
        self.0.retain(|subject, _| troubles.iter().any(|trouble| trouble.subject == *subject));
        let ages =
            troubles.iter().map(|own| (self.0.entry(own.subject.clone()).or_insert_with(Instant::now).elapsed(), own));
        ages.fold(false, |found, (age, trouble)| found || age.as_secs() >= trouble.patience)
    }
}

/// The reasons, and the last words of the first pod that crashed.
pub async fn explain(api: &Api, namespace: &str, troubles: &[Trouble]) -> String {
    let mut text = health::describe(troubles);
    if let Some((pod, container)) = troubles.iter().find_map(|own| Some((&own.subject, own.crashed.as_ref()?))) {
        let pod = Reference::new("v1", "Pod", namespace, pod);
        let log = api.log(&pod, &[("container", container), ("tailLines", "8")]).await.unwrap_or_default();
        text.extend(tail(&log, 8).lines().map(|line| format!("\n  {line}")));
    }
    text
}

/// `look` gives `None` while there is nothing to judge yet.
pub async fn until_ready(
    api: &Api,
    namespace: &str,
    what: &str,
    operator: Option<&dyn Operator>,
    mut look: impl AsyncFnMut() -> Answer<Option<(Scene, Health)>>,
) -> Result<Scene, Problem> {
    let (start, mut heard, mut doubts, mut said) = (Instant::now(), Instant::now(), Doubts::default(), String::new());
    loop {
        match look().await {
            Err(refusal) if matches!(refusal.code, 0 | 429 | 500..) && heard.elapsed() < SILENCE => {}
            Err(refusal) => return Err(refusal.into()),
            Ok(None) => heard = Instant::now(),
            Ok(Some((scene, health))) if health.is_ready() => return Ok(scene),
            Ok(Some((_, health))) => {
                heard = Instant::now();
                if doubts.has_certain(&health.troubles) {
                    return Err(Problem::new(explain(api, namespace, &health.troubles).await, ""));
                }
                let slow = health.troubles.iter().find(|own| own.is_slow()).map(|own| format!("; {}", own.reason));
                let wanted = counted(health.wanted as usize, "pod");
                let line =
                    format!("Waiting for {what}: {} of {wanted} ready{}", health.ready, slow.unwrap_or_default());
                if let Some(operator) = operator.filter(|_| line != said) {
                    operator.stage(&line);
                }
                said = line;
            }
        }
        if start.elapsed() > LIMIT {
            let fix = format!("see `kubectl get events --namespace {namespace}`");
            return Err(Problem::new(format!("{what} did not get ready within 45 minutes"), fix));
        }
        tokio::time::sleep((start.elapsed() / 10).clamp(Duration::from_millis(300), Duration::from_secs(3))).await;
    }
}

pub async fn workload(api: &Api, reference: &Reference, operator: &dyn Operator) -> Result<(), Problem> {
    // A node that is down never runs its pod of a DaemonSet, and is no reason to hold up the others.
    let nodes = if reference.kind.is("DaemonSet") { empty_nodes(api).await?.unwrap_or_default() } else { Vec::new() };
    let down: Vec<&str> = nodes.iter().filter(|node| !node.is_ready).map(|node| node.name.as_str()).collect();
    let look = async || {
        let found = api.get(reference).await?;
        let Some(mut group) = found.as_ref().and_then(health::group_of) else { return Ok(None) };
        let mut scene = scene(api, &reference.namespace, &group.selector).await?;
        let all = scene.pods.len();
        scene.pods.retain(|pod| !down.iter().any(|node| pod["spec"]["nodeName"] == *node));
        group.count = group.count.saturating_sub((all - scene.pods.len()) as u32);
        let mut health = scene.judge(&[group]);
        health.is_changing |= down.is_empty() && found.as_ref().is_some_and(health::is_rolling);
        Ok(Some((scene, health)))
    };
    until_ready(api, &reference.namespace, &reference.name, Some(operator), look).await.map(drop)
}

/// KubeRay leaves the pods of an earlier template running, and Slinky waits for their jobs, so they are ended here.
pub async fn stack(site: &Site, groups: &[Group], operator: &dyn Operator) -> Result<Scene, Problem> {
    let look = async || {
        let scene = site.scene().await?;
        for group in groups {
            for pod in scene.members(group).into_iter().filter(|pod| group.is_stale(pod)) {
                site.api.delete(pod).await?;
            }
        }
        // It also leaves those of a group that the RayCluster no longer has.
        for pod in scene.pods.iter().filter(|pod| health::is_stray(pod, groups)) {
            site.api.delete(pod).await?;
        }
        let health = scene.judge(groups);
        Ok(Some((scene, health)))
    };
    until_ready(&site.api, site.namespace(), site.name(), Some(operator), look).await
}
