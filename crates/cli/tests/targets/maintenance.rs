//! `drain`, `undrain` and `reboot` on clusters that inspan did not build.

use inspan_core::spec::StackName;
use libtest_mimic::Trial;
use serde_json::json;

use crate::world::{FILE, Load, World, file};
use crate::{existing_slurm, kubernetes, trial};

pub fn trials() -> Vec<Trial> {
    vec![
        trial("maintenance::kubernetes_cordons_and_uncordons", kubernetes_cordons_and_uncordons),
        trial("maintenance::what_cannot_work_is_refused_with_a_fix", what_cannot_work_is_refused_with_a_fix),
    ]
}

fn kubernetes_cordons_and_uncordons() {
    let world = kubernetes::up(kubernetes::EXISTING, StackName::None, Load::Idle);
    world.api.put(json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "gpu-7" } }));
    let node = || world.api.all("Node").into_iter().find(|node| node["metadata"]["name"] == "gpu-7").unwrap();
    assert_eq!(world.inspan("drain demo -w gpu-7 --reason fans").ok(), "Drained: gpu-7\n");
    assert!(node()["spec"]["unschedulable"] == true && node().to_string().contains("inspan-drain: fans"));
    assert_eq!(world.inspan("undrain demo -w gpu-7").ok(), "Returned to service: gpu-7\n");
    assert!(node()["spec"]["unschedulable"] == false && !node().to_string().contains("fans"));
    world.inspan("drain demo -w gpu-8").exits(1).says(&["gpu-8"]);
}

fn what_cannot_work_is_refused_with_a_fix() {
    let ray = kubernetes::up(kubernetes::EXISTING, StackName::Ray, Load::Idle);
    let slurm = World::new(&file(existing_slurm::TARGET, StackName::None));
    ray.take_changes();
    for command in ["drain", "undrain"] {
        ray.inspan(&format!("{command} demo -w node-1")).exits(2).says(&["KubeRay", "kubectl cordon"]);
        slurm.inspan(&format!("{command} {FILE} -w ALL")).exits(2).says(&["names no node"]);
    }
    slurm.inspan(&format!("drain {FILE} -w gpu-1 --reason a|b")).exits(2).says(&["one line"]);
    for world in [ray, slurm] {
        world.inspan(&format!("reboot {FILE} -w gpu-1 --yes")).exits(2).says(&["only machines", "inspan drain"]);
        assert_eq!(world.take_changes(), [""; 0]);
        assert!(!world.read("fakes/ran").contains("scontrol"));
    }
}
