//! What the operator sees before agreeing: what was detected, and what would change.

use std::fmt::{self, Write};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde::Serialize;

use crate::change::describe;
use crate::{Change, Host, NodeName, counted, group, printable};

#[derive(Debug, Clone, Default, Serialize)]
pub struct Preview {
    pub name: String,
    /// Empty while there are no machines to ask, and for `down`.
    pub nodes: Vec<Detected>,
    pub subnet: Option<Ipv4Net>,
    pub shared: Option<&'static str>,
    pub warnings: Vec<String>,
    pub changes: Vec<Change>,
    /// What costs money once the changes are made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub billed: Vec<Billed>,
    /// What the list of changes cannot say.
    pub note: Option<&'static str>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Detected {
    pub name: NodeName,
    pub host: Host,
    pub address: Ipv4Addr,
    pub interface: String,
    pub os: String,
    pub arch: String,
    pub cpus: u32,
    pub memory_mib: u64,
    pub gpus: usize,
    pub gpu_model: Option<String>,
    pub simulated: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Billed {
    pub count: u32,
    pub what: String,
}

impl Billed {
    pub(crate) fn new(count: u32, what: impl Into<String>) -> Self {
        Self { count, what: what.into() }
    }
}

impl fmt::Display for Billed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {}", self.count, self.what)
    }
}

pub fn describe_bill(bill: &[Billed]) -> String {
    bill.iter().map(Billed::to_string).collect::<Vec<_>>().join(", ")
}

impl Preview {
    pub fn bare(name: &str, changes: Vec<Change>) -> Self {
        Self { name: name.to_owned(), changes, ..Self::default() }
    }

    pub fn describe(&self, with_diffs: bool) -> String {
        let mut text = String::new();
        for crowd in group::crowds(self.nodes.iter().map(|node| (node, node.kind())), |a, b| a.1 == b.1) {
            let (Detected { name, host, address, interface, .. }, kind) = &crowd[0];
            let line = match crowd.len() {
                1 => format!("{name} is {host}: {address} on {interface}, {kind}"),
                _ => format!("{} are alike: {kind}", NodeName::list(crowd.iter().map(|(node, _)| node.name))),
            };
            let _ = writeln!(text, "{}", printable(&line));
        }
        if let Some((subnet, shared)) = self.subnet.zip(self.shared) {
            let _ = writeln!(text, "network {subnet}; /shared: {shared}\n");
        }
        text.push_str(&describe(&self.changes, with_diffs));
        let _ = match (self.changes.len(), self.changes.iter().filter(|change| change.harm.is_some()).count()) {
            (0, _) => writeln!(text, "Nothing to change."),
            (all, 0) => writeln!(text, "\n{}.", counted(all, "change")),
            (all, harmful) => writeln!(text, "\n{}, {harmful} destructive.", counted(all, "change")),
        };
        if !self.billed.is_empty() {
            let _ = writeln!(text, "Billed afterwards: {}.", printable(&describe_bill(&self.billed)));
        }
        text + &self.note.map(|note| format!("{note}\n")).unwrap_or_default()
    }
}

impl Detected {
    fn kind(&self) -> String {
        let gpus = match &self.gpu_model {
            Some(model) if self.gpus > 0 => format!("{} x {model}", self.gpus),
            _ => "no GPU".to_owned(),
        };
        let (cpus, memory) = (counted(self.cpus as usize, "CPU"), self.memory_mib as f64 / 1024.0);
        format!("{} {}, {cpus}, {memory:.1} GiB, {gpus}", self.os, self.arch)
    }
}
