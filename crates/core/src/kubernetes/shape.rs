//! What each pod asks of its node: what the file says, and for the rest what the nodes can give.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::GPU;
use super::pod::worker_pool;
use crate::kubernetes::Node;
use crate::objects::quantity::{GIB, MIB, ONE};
use crate::spec::kubernetes::{Pool, Settings};

/// What `render` takes a node to have, since it asks none.
pub const USUAL_GPUS: u32 = 8;

/// Amounts are in [thousandths](crate::objects::quantity). The record keeps this, so it is a stored format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub gpus: u32,
    pub cpu: Option<i64>,
    pub memory: Option<i64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shapes {
    pub worker: Shape,
    /// Of a Ray head without GPUs.
    pub head: Shape,
}

impl Shapes {
    /// For when no node can be asked.
    pub fn assumed() -> Self {
        let head = Shape { gpus: 0, cpu: Some(2 * ONE), memory: Some(8 * GIB) };
        Self { worker: Shape { gpus: USUAL_GPUS, cpu: None, memory: None }, head }
    }

    /// `earlier` stays while the nodes have that much, or every pod that came or went would restart the cluster.
    pub fn detect(settings: &Settings, nodes: &[Node], earlier: Option<Self>) -> Self {
        let mut workers = open_to(&worker_pool(settings), nodes);
        // Where some have GPUs, those are meant.
        if settings.gpus != Some(0) && workers.iter().any(|node| node.gpus() > 0) {
            workers.retain(|node| node.gpus() >= settings.gpus.unwrap_or(1));
        }
        let mut heads = open_to(&settings.management, nodes);
        if heads.iter().any(|node| node.gpus() == 0) {
            heads.retain(|node| node.gpus() == 0);
        }
        let (assumed, count) = (Self::assumed(), settings.nodes as usize);
        let offer = Shape::offered(workers.clone(), count).unwrap_or(Shape { gpus: 0, ..assumed.worker });
        let is_still_there = |shape: &Shape| shape.gpus >= offer.gpus && shape.is_held_by(&workers);
        let worker = earlier
            .map(|shapes| shapes.worker)
            .filter(|shape| settings.autoscaling || workers.is_empty() || is_still_there(shape));
        let head = earlier.map(|shapes| shapes.head).filter(|shape| shape.is_held_by(&heads)).or_else(|| {
            let offer = Shape::offered(heads.clone(), 1)?;
            Some(Shape { gpus: 0, cpu: offer.cpu.min(Some(4 * ONE)), memory: offer.memory.min(Some(16 * GIB)) })
        });
        Self { worker: worker.unwrap_or(offer), head: head.unwrap_or(assumed.head) }
    }

    /// With what the file says instead. A worker with part of a node's GPUs gets that part of the rest.
    pub fn under(self, settings: &Settings) -> Self {
        let Shape { gpus: all, cpu, memory } = self.worker;
        let gpus = settings.gpus.unwrap_or(all);
        let part = |amount: i64, step: i64| match (1..all).contains(&gpus) {
            true => (amount / i64::from(all) * i64::from(gpus) / step * step).max(step),
            false => amount,
        };
        let cpu = settings.cpu.or(cpu.map(|amount| part(amount, 100)));
        let memory = settings.memory.or(memory.map(|amount| part(amount, MIB)));
        Self { worker: Shape { gpus, cpu, memory }, ..self }
    }
}

impl Shape {
    /// The least that the best `count` of `nodes` have free, less a tenth for the pods that serve them.
    fn offered(mut nodes: Vec<&Node>, count: usize) -> Option<Self> {
        nodes.sort_by_key(|node| std::cmp::Reverse([GPU, "cpu", "memory"].map(|resource| node.free(resource))));
        nodes.truncate(count);
        let most = |resource: &str, whole: i64, fine: i64| {
            let amount = nodes.iter().map(|node| node.free(resource)).min()? / 10 * 9;
            let step = if amount >= 4 * whole { whole } else { fine };
            Some((amount / step * step).max(fine))
        };
        let gpus = nodes.iter().map(|node| node.gpus()).min()?;
        Some(Self { gpus, cpu: most("cpu", ONE, 100), memory: most("memory", GIB, 64 * MIB) })
    }

    /// One node is enough: a node that has lost a GPU must show as a fault, and not shrink the others.
    fn is_held_by(&self, nodes: &[&Node]) -> bool {
        let holds = |node: &&Node| {
            node.gpus() >= self.gpus && Some(node.has("cpu")) >= self.cpu && Some(node.has("memory")) >= self.memory
        };
        self.cpu.is_some() && nodes.iter().any(holds)
    }
}

/// The nodes that a pod on `pool` could have if it asked for nothing.
pub fn open_to<'a>(pool: &Pool, nodes: &'a [Node]) -> Vec<&'a Node> {
    let spec = json!({ "nodeSelector": pool.selector, "tolerations": pool.tolerations });
    nodes.iter().filter(|node| node.obstacle(&spec).is_none()).collect()
}
