//! What goes into the cluster.

use inspan_core::gke::inside::{Part, Release};
use inspan_core::gke::{Inside, Templates};
use serde_json::{Value, json};

use crate::support::{assert_says, guide, settings};

fn inside(written: Value) -> Inside {
    Inside::new(&settings(written), "train", Templates::PerPool)
}

fn objects<'a>(inside: &'a Inside, kind: &str) -> Vec<&'a Value> {
    let all = inside.parts.iter().filter_map(|part| if let Part::Object(object) = part { Some(object) } else { None });
    all.filter(|object| object["kind"] == kind).collect()
}

fn release(inside: &Inside) -> Option<&Release> {
    inside.parts.iter().find_map(|part| if let Part::Release(release) = part { Some(release) } else { None })
}

#[test]
fn each_nvlink_domain_has_its_pool_and_its_own_claim() {
    let inside = inside(json!({ "nodes": 40 }));
    assert_eq!(inside.groups.iter().map(|group| group.nodes).collect::<Vec<_>>(), [18, 18, 4]);
    let domains = objects(&inside, "ComputeDomain");
    assert_eq!(domains.len(), 3);
    for (index, (group, domain)) in inside.groups.iter().zip(domains).enumerate() {
        let (spec, channel) = (&group.patch["spec"], format!("demo-gpu-{index}-channel"));
        assert_eq!(spec["nodeSelector"]["cloud.google.com/gke-nodepool"], format!("gpu-{index}"));
        assert_eq!(spec["resourceClaims"][0]["resourceClaimTemplateName"], channel);
        assert_eq!(
            domain["spec"],
            json!({ "numNodes": 0, "channel": { "resourceClaimTemplate": { "name": channel } } })
        );
        assert_eq!(domain["metadata"]["namespace"], "train");
    }
    let quota = objects(&inside, "ResourceQuota")[0];
    assert_eq!(quota["spec"]["hard"]["pods"], "81");
    assert_eq!(quota["metadata"]["namespace"], release(&inside).unwrap().namespace);
    assert_says(&release(&inside).unwrap().location, &["oci://registry.k8s.io/"]);
    assert!(!settings(json!({})).fits_cpu_head());
}

#[test]
fn the_guides_driver_waits_for_all_nodes_so_a_resize_is_a_new_domain() {
    let mut written = guide();
    let whole = inside(written.clone());
    written["nodes"] = json!(10);
    let resized = inside(written);
    let (before, after) = (objects(&whole, "ComputeDomain")[0], objects(&resized, "ComputeDomain")[0]);
    assert_eq!((&before["spec"]["numNodes"], &after["spec"]["numNodes"]), (&json!(18), &json!(10)));
    assert_ne!(before["metadata"]["name"], after["metadata"]["name"]);
    let release = release(&whole).unwrap();
    assert_eq!(
        (release.name, release.repository),
        ("nvidia-dra-driver-gpu", Some("https://helm.ngc.nvidia.com/nvidia"))
    );
    assert!(settings(guide()).fits_cpu_head());
}

#[test]
fn workers_get_every_rdma_network_and_their_own_machines_variables() {
    for (machine, nics, level, has_driver) in [("a4x-highgpu-4g", 4, "PHB", true), ("a4-highgpu-8g", 8, "PIX", false)] {
        let inside = inside(json!({ "machine": machine }));
        let annotation = inside.worker_patch["metadata"]["annotations"]["networking.gke.io/interfaces"].as_str();
        let interfaces: Vec<Value> = serde_json::from_str(annotation.unwrap()).unwrap();
        assert_eq!(
            (interfaces.len(), &interfaces[0]),
            (nics + 1, &json!({ "interfaceName": "eth0", "network": "default" }))
        );
        let networks = objects(&inside, "Network");
        for (nic, (interface, network)) in interfaces.iter().zip(&networks).enumerate().skip(1) {
            assert_eq!(
                *interface,
                json!({ "interfaceName": format!("eth{}", nic + 1), "network": network["metadata"]["name"] })
            );
        }
        let last = json!({ "vpc": "demo-rdma", "vpcSubnet": format!("demo-rdma-{}", nics - 1), "deviceMode": "RDMA" });
        assert_eq!(objects(&inside, "GKENetworkParamSet")[nics]["spec"], last);
        let variables = inside.worker_patch["container"]["env"].as_array().unwrap();
        assert!(variables.contains(&json!({ "name": "NCCL_NET_GDR_LEVEL", "value": level })));
        assert_eq!(release(&inside).is_some(), has_driver);
    }
}

#[test]
fn a_stack_with_one_template_gets_one_claim_that_a_resize_keeps() {
    let with = |nodes: u32| Inside::new(&settings(json!({ "nodes": nodes })), "train", Templates::One);
    let (small, large) = (with(18), with(40));
    assert_eq!((large.groups.len(), large.groups[0].nodes, objects(&large, "ComputeDomain").len()), (1, 40, 1));
    let claims = json!([{ "name": "compute-domain-channel", "resourceClaimTemplateName": "demo-gpu-channel" }]);
    assert_eq!(large.groups[0].patch["spec"], json!({ "resourceClaims": claims }));
    assert_eq!(small.groups[0].patch, large.groups[0].patch);
}
