//! How much of each node's GPUs is in use.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use inspan_core::spec::{StackName, Target};
use inspan_engine::access::Ran;

use super::Pace;
use super::feed::Source;
use crate::cluster::Cluster;
use crate::failure::Result;

/// By node. One that did not say is left out.
#[derive(Default)]
pub struct Usage {
    /// The mean over its GPUs, from the driver.
    pub percent: BTreeMap<String, u32>,
    /// GPUs that Slurm has given to jobs.
    pub allocated: BTreeMap<String, u32>,
}

impl Usage {
    fn parse(results: &[Ran]) -> Self {
        let mut usage = Self::default();
        for ran in results {
            let mut readings = Vec::new();
            for line in ran.stdout.lines() {
                match line.split_whitespace().collect::<Vec<_>>()[..] {
                    ["percent", value] => readings.extend(value.parse::<u8>().map(u32::from)),
                    ["allocated", node, gres] => {
                        usage.allocated.extend(gpus_in(gres).map(|gpus| (node.to_owned(), gpus)))
                    }
                    _ => {}
                }
            }
            let mean = readings.iter().sum::<u32>().checked_div(readings.len() as u32);
            usage.percent.extend(mean.map(|mean| (ran.node.clone(), mean.min(100))));
        }
        usage
    }
}

/// From the likes of `gpu:(null):2(IDX:0,3),shard:0`.
fn gpus_in(gres: &str) -> Option<u32> {
    let count = |entry: &str| entry.strip_prefix("gpu:")?.split("(IDX").next()?.rsplit(':').next()?.parse().ok();
    gres.split(',').filter_map(count).reduce(u32::saturating_add)
}

pub struct Meter(pub Arc<Cluster>);

impl Source for Meter {
    type Value = Usage;

    async fn read(&mut self) -> Result<(Arc<Usage>, Duration)> {
        let live = self.0.require_live()?;
        let definition = &live.definition;
        let usage = match definition.cluster.target {
            // Asking would take a job step on each node of a scheduler that others share.
            Target::Slurm(_) => Usage::default(),
            // Plain Kubernetes has no pod on its nodes to ask.
            ref target if !target.is_machines() && definition.cluster.stack == StackName::None => Usage::default(),
            _ => Usage::parse(
                &definition.backend().access().await?.exec(None, &[include_str!("usage.sh").to_owned()]).await?,
            ),
        };
        Ok((Arc::new(usage), Pace::of(&definition.cluster).status * 2))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_node_does_not_say_stays_unknown() {
        let ran = |node: &str, said: &str| Ran {
            node: node.into(),
            exit_code: 0,
            stdout: said.into(),
            stderr: String::new(),
        };
        let head = "Welcome\npercent 100\npercent 50\nallocated a  gpu:(null):2(IDX:0,3),shard:0\nallocated b gpu:0\nallocated c (null)";
        let usage = Usage::parse(&[ran("a", head), ran("b", "percent [N/A]\n")]);
        assert_eq!(usage.percent, [("a".to_owned(), 75)].into());
        assert_eq!(usage.allocated, [("a".to_owned(), 2), ("b".to_owned(), 0)].into());
    }
}
