//! The head's list of the cluster's members. It is how a node that left the file is found again and cleaned.
//!
//! Invariant: these types are a stored format. Add to them; never rename or remove.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use super::Fleet;
use crate::record::{FORMAT, parse_versioned};
use crate::{Choice, Host, NodeName, Problem};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster {
    pub format: u32,
    pub stack: String,
    pub subnet: Ipv4Net,
    pub members: Vec<Member>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub node: NodeName,
    pub host: Host,
    pub address: Ipv4Addr,
    /// How many GPUs it should have.
    pub gpus: usize,
}

impl Roster {
    pub const PATH: &str = "/var/lib/inspan/roster.json";

    pub fn of(fleet: &Fleet) -> Self {
        let members = fleet.nodes().iter().map(|node| Member {
            node: node.name,
            host: node.host.clone(),
            address: node.address,
            gpus: node.shape.gpus.len(),
        });
        Self {
            format: FORMAT,
            stack: fleet.cluster.stack.word().into(),
            subnet: fleet.subnet,
            members: members.collect(),
        }
    }

    pub fn parse(json: &str) -> Result<Option<Self>, Problem> {
        if json.is_empty() { Ok(None) } else { parse_versioned(json, Self::PATH).map(Some) }
    }

    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    pub fn member(&self, node: NodeName) -> Option<&Member> {
        self.members.iter().find(|member| member.node == node)
    }
}
