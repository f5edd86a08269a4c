//! The address ranges of the subnets. A machine's interfaces may not overlap, even in different networks.

use crate::Problem;
use ipnet::Ipv4Net;

use super::machine::Machine;
use super::{About, Mistake, RangesSection, refuse};

/// Compute Engine keeps the first two and the last two addresses of a subnet.
const RESERVED_ADDRESSES: u64 = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ranges {
    pub gvnic: Ipv4Net,
    pub rdma: Vec<Ipv4Net>,
}

struct Entry {
    range: Ipv4Net,
    /// `None` for a default.
    key: Option<String>,
}

pub fn overlap(a: &Ipv4Net, b: &Ipv4Net) -> bool {
    a.contains(b) || b.contains(a)
}

impl Ranges {
    pub(super) fn validate(section: &RangesSection, machine: &Machine, nodes: u32) -> Result<Self, Mistake> {
        let nics = machine.rdma_nics as usize;
        if let Some(written) = section.rdma.as_ref().filter(|written| written.len() != nics) {
            let cause = format!("{} has {nics} RDMA interfaces, and this list has {}", machine.name, written.len());
            return refuse("ranges.rdma", cause, "write one range for each interface");
        }
        let mut entries = vec![Entry::new("ranges.gvnic", section.gvnic.as_ref(), 0)?];
        for nic in 0..nics {
            let written = section.rdma.as_ref().and_then(|written| written.get(nic));
            entries.push(Entry::new(&format!("ranges.rdma.{nic}"), written, nic + 1)?);
        }
        for (position, entry) in entries.iter().enumerate() {
            entry.check_room(nodes)?;
            if let Some(earlier) = entries[..position].iter().find(|earlier| overlap(&earlier.range, &entry.range)) {
                let key = entry.key.as_deref().or(earlier.key.as_deref()).unwrap_or("ranges");
                let cause = format!("the ranges {} and {} overlap", earlier.describe(), entry.describe());
                return refuse(key, cause, "give every interface a range of its own, in `gvnic` and `rdma`");
            }
        }
        Ok(Self { gvnic: entries[0].range, rdma: entries[1..].iter().map(|entry| entry.range).collect() })
    }

    pub fn all(&self) -> impl Iterator<Item = &Ipv4Net> {
        [&self.gvnic].into_iter().chain(&self.rdma)
    }
}

impl Entry {
    fn new(key: &str, written: Option<&String>, position: usize) -> Result<Self, Mistake> {
        let text = written.cloned().unwrap_or_else(|| format!("192.168.{position}.0/24"));
        Ok(Self { range: parse(&text).about(key)?, key: written.map(|_| key.to_owned()) })
    }

    fn describe(&self) -> String {
        format!("{}{}", self.range, if self.key.is_some() { "" } else { " (a default)" })
    }

    fn check_room(&self, nodes: u32) -> Result<(), Mistake> {
        let room = (1_u64 << (32 - self.range.prefix_len())).saturating_sub(RESERVED_ADDRESSES);
        if room >= u64::from(nodes) {
            return Ok(());
        }
        let cause = format!("the range {} has room for {room} nodes, not {nodes}", self.describe());
        refuse(self.key.as_deref().unwrap_or("nodes"), cause, "write larger ranges under `ranges`")
    }
}

fn parse(text: &str) -> Result<Ipv4Net, Problem> {
    let wrong = |why: &str, fix: &str| Problem::invalid(format!("`{text}` {why}"), fix);
    let range: Ipv4Net = text.parse().map_err(|_| wrong("is not an IPv4 range", "write one such as 192.168.0.0/24"))?;
    if range != range.trunc() {
        return Err(wrong("does not start its range", &format!("write {}", range.trunc())));
    }
    if !range.network().is_private() || !range.broadcast().is_private() {
        return Err(wrong("is not a private range", "choose one within 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16"));
    }
    Ok(range)
}
