//! What a bundle must hold for a cluster file, and what it says of itself.
//!
//! Invariant: [`Manifest`] is a stored format. Add to it; never rename or remove.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::machines::fleet::{Fleet, Machine, network};
use crate::machines::plan::{Op, Plan};
use crate::machines::{Artifact, Facts, Kind, stacks};
use crate::spec::{Cluster, Host, Os, slurm};
use crate::{Choice, NodeName, Problem};

/// Invariant: this is a stored format. Add to it; never rename or remove.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub os: String,
    pub arch: String,
    /// The packages that were asked for. Their dependencies are all there too.
    pub packages: BTreeSet<String>,
    /// apt's list of the packages, each of which is the file `SHA256.deb` there.
    pub list: String,
    /// By [`Artifact::label`].
    #[serde(rename = "supplies", alias = "artifacts")]
    pub artifacts: BTreeMap<String, Stored>,
    /// The SHA-256 of every file, which is also its name in the archive.
    pub files: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stored {
    pub variables: Vec<String>,
    /// Each file's name on a node, and its SHA-256.
    pub files: Vec<(String, String)>,
}

/// The packages and artifacts of two bare, air-gapped machines with GPUs: a head and a worker are all the kinds there are.
pub fn needs(cluster: &Cluster, os: Os, arch: &str) -> Result<(BTreeSet<String>, Vec<Artifact>), Problem> {
    if cluster.driver.is_some() {
        let cause = "a driver is built for each machine's own kernel, and cannot go into a bundle";
        return Err(Problem::invalid(cause, "remove `driver`, and put the driver into the machines' image"));
    }
    let machine = |index: usize| {
        let probe = include_str!("bare-machine.txt").replace("{os}", os.word()).replace("{arch}", arch);
        let host = Host { user: None, name: format!("bare-{index}"), port: None };
        Ok(Machine { host, facts: Facts::parse(&probe.replace("{index}", &(index + 1).to_string()), 0)? })
    };
    let machines = (0..2).map(machine).collect::<Result<Vec<_>, Problem>>()?;
    // Settings that name nodes or addresses change no package.
    let slurm = slurm::Settings { layout: Default::default(), ..cluster.slurm.clone() };
    let (shared, hardware) = (Default::default(), Vec::new());
    let cluster = Cluster { subnet: None, shared, hardware, slurm, ..cluster.clone() };
    let names = [NodeName(0), NodeName(1)];
    let network = match cluster.wireguard {
        true => network::mesh(&machines, &names, None)?,
        false => network::candidates(&machines, &cluster)?.remove(0),
    };
    let (mut packages, mut artifacts) = (BTreeSet::new(), Vec::new());
    for resource in stacks::desired(&Fleet::assemble(&cluster, &machines, &names, &network, Default::default())?)? {
        match resource.kind {
            Kind::Packages(wanted) => packages.extend(wanted.names),
            Kind::Command(command) if resource.node == NodeName::HEAD => artifacts.extend(command.artifacts),
            _ => {}
        }
    }
    artifacts.retain(|artifact| *artifact != Artifact::KnownFailures);
    Ok((packages, artifacts))
}

impl Manifest {
    pub fn k3s_release(&self) -> Option<&str> {
        self.artifacts
            .keys()
            .filter(|label| label.starts_with("k3s"))
            .find_map(|label| Some(label.split_once(" of ")?.1))
    }

    pub fn slurm(&self) -> Option<slurm::Origin> {
        let built =
            self.artifacts.keys().find_map(|label| label.strip_prefix("Slurm ")?.split(' ').next()?.parse().ok());
        built.map(slurm::Origin::Built).or(self.packages.contains("slurmd").then_some(slurm::Origin::Distribution))
    }

    /// Of the packages that bundles did not always hold, and that a cluster works without.
    pub fn lacks(&self) -> Vec<&'static str> {
        ["python3", "rsync", "libpam-systemd", "bsdextrautils"]
            .into_iter()
            .filter(|package| !self.holds(package))
            .collect()
    }

    /// As one that was asked for, or that another depends on.
    fn holds(&self, package: &str) -> bool {
        self.packages.contains(package) || self.list.lines().any(|line| line.strip_prefix("Package: ") == Some(package))
    }

    /// Refuses a plan that would need anything from elsewhere.
    pub fn covers(&self, fleet: &Fleet, plan: &Plan) -> Result<(), Problem> {
        let fix = |facts: &Facts| {
            format!("make one with `inspan bundle -o PATH --os {} --arch {}`", facts.os_name, facts.arch)
        };
        let is_other_system = |facts: &Facts| (&facts.os_name, &facts.arch) != (&self.os, &self.arch);
        if let Some(node) = fleet.nodes().iter().find(|node| is_other_system(&node.facts)) {
            let (facts, Self { os, arch, .. }) = (&node.facts, self);
            let cause =
                format!("the bundle is for {os} on {arch}, but {} is {} on {}", node.host, facts.os_name, facts.arch);
            return Err(Problem::invalid(cause, fix(facts)));
        }
        let lacking = plan.steps.iter().find_map(|step| match &step.op {
            Op::Install(packages) => packages.names.iter().find(|name| !self.holds(name)).cloned(),
            Op::Provision { artifacts, .. } => {
                let needed = artifacts
                    .iter()
                    .filter(|artifact| !artifact.is_optional() && **artifact != Artifact::KnownFailures);
                needed.map(Artifact::label).find(|label| !self.artifacts.contains_key(label))
            }
            _ => None,
        });
        let refusal = |what| Problem::invalid(format!("the bundle does not hold {what}"), fix(&fleet.head().facts));
        lacking.map_or(Ok(()), |what| Err(refusal(what)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_stays_readable_and_is_written_alike() {
        let stored = include_str!("../tests/fixtures/bundle-manifest-format-1.json");
        let manifest: Manifest = crate::record::parse_versioned(stored, "manifest.json").unwrap();
        assert_eq!(manifest.artifacts["ray[default]==2.59.0 for Python 3.11 on x86_64"].files[0].0, "uv");
        assert_eq!(manifest.k3s_release(), Some("v1.35.1+k3s1"));
        assert_eq!(serde_json::json!(manifest), stored.parse::<serde_json::Value>().unwrap());
    }
}
