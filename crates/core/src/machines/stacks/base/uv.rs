//! `python` and `uv` for every user. A machine's own stay first, and a cluster that cannot have uv works all the same.

use crate::Script;
use crate::jobs::python::UV_VERSION;
use crate::machines::{Artifact, Command, Fleet, Node, Resource};

pub(super) fn program(fleet: &Fleet) -> Option<(&'static str, &'static str)> {
    fleet.cluster.python.then_some(("python3", "python3"))
}

pub(super) fn resources(fleet: &Fleet) -> Vec<Resource> {
    let install = |node: &Node| {
        let artifact = Artifact::Uv { arch: node.facts.arch.clone(), index: fleet.cluster.ray.index.clone() };
        let script = Script::new(include_str!("scripts/install-uv.sh")).arg(UV_VERSION);
        let summary =
            format!("install uv {UV_VERSION} in /opt/inspan/uv, and link `uv` and `python` where there are none");
        super::install(fleet, node, "uv", Command { summary, script, artifacts: vec![artifact] })
    };
    fleet.nodes().iter().filter(|_| fleet.cluster.python).map(install).collect()
}
