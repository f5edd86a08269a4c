//! py-spy, for the stacks of jobs that hang. A cluster that cannot have it works all the same.

use crate::Script;
use crate::machines::{Artifact, Command, Fleet, Node, PY_SPY_VERSION, Resource};

pub(super) fn resources(fleet: &Fleet) -> Vec<Resource> {
    let install = |node: &Node| {
        let artifact = Artifact::PySpy { arch: node.facts.arch.clone(), index: fleet.cluster.ray.index.clone() };
        let script = Script::new(include_str!("scripts/install-py-spy.sh")).arg(PY_SPY_VERSION);
        let summary = format!("install py-spy {PY_SPY_VERSION} in /opt/inspan/py-spy");
        super::install(fleet, node, "py-spy", Command { summary, script, artifacts: vec![artifact] })
    };
    fleet.nodes().iter().filter(|_| fleet.cluster.py_spy).map(install).collect()
}
