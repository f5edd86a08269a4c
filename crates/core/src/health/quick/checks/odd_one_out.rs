//! Nodes that differ from others of their kind. That is no fault in itself, but often the cause of one.

use std::collections::{BTreeMap, BTreeSet};

use super::worst;
use crate::health::Finding;
use crate::health::quick::{Fleet, Machine, commonest};

type Reader = fn(&Machine) -> Option<String>;

const TRAITS: [(&str, Reader); 5] = [
    ("driver", |machine| machine.query.driver.clone()),
    ("VBIOS", |machine| distinct(machine.gpus().iter().filter_map(|gpu| gpu.get("VBIOS Version")))),
    ("kernel", |machine| machine.fact("kernel").map(crate::health::parse::short)),
    ("adapter firmware", |machine| distinct(machine.ports.iter().map(|port| port.firmware.as_str()))),
    ("active RDMA ports", |machine| Some(machine.ports.iter().filter(|port| port.is_active()).count().to_string())),
];

fn distinct<'a>(values: impl Iterator<Item = &'a str>) -> Option<String> {
    let values: BTreeSet<&str> = values.filter(|value| !value.is_empty()).collect();
    (!values.is_empty()).then(|| Vec::from_iter(values).join(" and "))
}

pub fn judge(fleet: &Fleet) -> Vec<Finding> {
    let mut kinds = BTreeMap::<_, Vec<&Machine>>::new();
    for machine in &fleet.machines {
        kinds.entry(machine.kind()).or_default().push(machine);
    }
    let mut findings = Vec::new();
    for peers in kinds.values().filter(|peers| peers.len() > 1) {
        let usual = TRAITS.map(|(_, read)| commonest(peers.iter().filter_map(|peer| read(peer))));
        for machine in peers {
            let differences = TRAITS.iter().zip(&usual).filter_map(|((name, read), usual)| {
                let (value, (usual, count)) = (read(machine)?, usual.as_ref()?);
                let detail = format!("{name}: {value}, against {usual} on {count} of {} nodes", peers.len());
                (value != *usual).then(|| Finding::warn(detail, "bring it in line with its peers"))
            });
            let alike = || Finding::pass("drivers, firmware, kernels and ports are alike");
            findings.push(worst(differences).unwrap_or_else(alike).on([machine.name()]));
        }
    }
    findings
}
