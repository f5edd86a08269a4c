//! What a node found when it tried its peers.

use std::net::Ipv4Addr;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Reach {
    /// A packet of the full MTU arrived.
    Whole,
    SmallOnly,
    /// TCP answers, but UDP or its errors are filtered.
    TcpOnly,
    Lost,
    /// The node's own routes or firewall refused to send.
    Blocked,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Path {
    pub peer: String,
    pub reach: Reach,
    pub mtu: u32,
}

pub fn paths(text: &str) -> Vec<Path> {
    let path = |line: &str| {
        let mut words = line.split(' ');
        let [peer, reach, mtu] = [words.next()?, words.next()?, words.next()?];
        Some(Path { peer: peer.to_owned(), reach: reach.parse().ok()?, mtu: mtu.parse().ok()? })
    };
    text.lines().filter_map(path).collect()
}

/// Each name, with the addresses that it resolved to.
pub fn names(text: &str) -> Vec<(String, Vec<Ipv4Addr>)> {
    let name = |line: &str| {
        let mut words = line.split_whitespace();
        Some((words.next()?.to_owned(), words.filter_map(|word| word.parse().ok()).collect()))
    };
    text.lines().filter_map(name).collect()
}
