//! PyTorch for `check --deep`, in an environment of its own. It comes on request, and then stays until `down`.

use crate::Script;
use crate::machines::{Artifact, Command, Fleet, Node, Resource, Wheels, command_id, own_python};

const NAME: &str = "probe";
const PREFIX: &str = "/opt/inspan/probe";

pub fn id() -> String {
    command_id(NAME)
}

fn is_wanted(fleet: &Fleet) -> bool {
    fleet.cluster.check.install_probe || fleet.head().facts.owns(&id())
}

fn needs_cuda(node: &Node) -> bool {
    node.facts.gpus.present > 0 && !node.facts.gpus.simulated
}

pub(super) fn package(fleet: &Fleet, node: &Node) -> Option<String> {
    (is_wanted(fleet) && needs_cuda(node)).then(|| "python3".to_owned())
}

pub(super) fn resources(fleet: &Fleet) -> Vec<Resource> {
    let install = |node: &Node| {
        let index = &fleet.cluster.ray.index;
        let (facts, arch) = (&node.facts, node.facts.arch.clone());
        // The index has only the build for CUDA, which is several times larger.
        let artifact = match needs_cuda(node) {
            true => Artifact::Wheels(Wheels::new(facts, vec!["torch".into()], own_python(facts).into(), index)),
            false => Artifact::Conda { package: "pytorch=2.*=cpu_generic*".into(), prefix: PREFIX, arch },
        };
        let script = Script::new(include_str!("scripts/install-probe.sh")).arg(index);
        let command = Command { summary: format!("install PyTorch in {PREFIX}"), script, artifacts: vec![artifact] };
        super::install(fleet, node, NAME, command)
    };
    fleet.nodes().iter().filter(|_| is_wanted(fleet)).map(install).collect()
}
