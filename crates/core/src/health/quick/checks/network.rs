//! Whether nodes reach each other, and with packets of their full MTU.

use std::collections::{BTreeMap, BTreeSet};

use crate::health::parse::network::{self, Path, Reach};
use crate::health::quick::blame::{self, Pair, pair};
use crate::health::quick::{Fleet, Machine, commonest};
use crate::health::report::{Finding, Scope, Verdict, abridged};

const FIX_LINK: &str = "check the interface, routes, firewall and switch port; jobs need every port between nodes";
const FIX_MTU: &str = "give all nodes the same MTU, and the switches one at least as large";

type Paths<'a> = BTreeMap<&'a str, Vec<(&'a str, Path)>>;

/// The paths from each node to the peers that can be judged: those that ran their probe and have their address.
fn paths(fleet: &Fleet) -> Paths<'_> {
    let present = || fleet.machines.iter().filter(|machine| machine.has("has_address"));
    let names: BTreeSet<&str> = present().map(Machine::name).collect();
    let from = |machine: &Machine| {
        let paths = network::paths(&machine.ran("network").text).into_iter();
        paths.filter_map(|path| Some((*names.get(path.peer.as_str())?, path))).collect()
    };
    present().map(|machine| (machine.name(), from(machine))).collect()
}

/// A pair works if neither direction fails.
fn tally<'a>(paths: &Paths<'a>, works: fn(Reach) -> Option<bool>) -> BTreeMap<Pair<'a>, bool> {
    let mut pairs = BTreeMap::new();
    for (node, (peer, path)) in paths.iter().flat_map(|(node, paths)| paths.iter().map(move |path| (node, path))) {
        if let Some(works) = works(path.reach) {
            *pairs.entry(pair(node, peer)).or_insert(true) &= works;
        }
    }
    pairs
}

pub fn links(fleet: &Fleet) -> Vec<Finding> {
    if fleet.cluster.nodes.len() < 2 {
        return Vec::new();
    }
    let paths = paths(fleet);
    let mut findings = Vec::new();
    let mut works = tally(&paths, |reach| Some(!matches!(reach, Reach::Lost | Reach::Blocked)));
    for machine in &fleet.machines {
        let tried = paths.get(machine.name()).into_iter().flatten();
        let blocked: Vec<String> =
            tried.filter(|(_, path)| path.reach == Reach::Blocked).map(|(_, path)| path.peer.clone()).collect();
        let finding = if !machine.has("has_address") {
            Finding::fail(format!("it does not have its address, {}", machine.node.address), FIX_LINK)
        } else if !blocked.is_empty() {
            works.retain(|(a, b), _| ![*a, *b].contains(&machine.name()));
            Finding::fail(format!("its own routes or firewall refuse to send to {}", abridged(&blocked)), FIX_LINK)
        } else if let Some(trouble) = machine.ran("network").trouble("perl") {
            Finding::unknown(format!("its peers could not be tried ({trouble})"), "the probe needs perl-base")
        } else {
            continue;
        };
        findings.push(finding.on([machine.name()]));
    }
    findings.extend(blamed(works, ["it cannot reach most of its peers", "nothing gets through"], FIX_LINK));
    let reaching = paths.iter().filter(|(_, paths)| !paths.is_empty());
    with_passes(findings, reaching.map(|(node, _)| (*node, Finding::pass("every peer that was tried answers"))))
}

pub fn mtu(fleet: &Fleet) -> Vec<Finding> {
    let paths = paths(fleet);
    let mtus = paths.iter().filter_map(|(node, paths)| {
        Some((*node, commonest(paths.iter().map(|(_, path)| path.mtu).filter(|mtu| *mtu > 0))?.0))
    });
    let mtus: BTreeMap<&str, u32> = mtus.collect();
    let Some((usual, count)) = commonest(mtus.values().copied()) else { return Vec::new() };
    let mut works = tally(&paths, |reach| match reach {
        Reach::Whole => Some(true),
        Reach::SmallOnly => Some(false),
        _ => None,
    });
    let proved: BTreeSet<&str> = works.keys().flat_map(|(a, b)| [*a, *b]).collect();
    let losing: BTreeSet<&str> = works.iter().filter(|(_, works)| !**works).flat_map(|((a, b), _)| [*a, *b]).collect();
    let mut findings = Vec::new();
    for (node, mtu) in mtus.iter().filter(|(_, mtu)| **mtu != usual) {
        let detail = format!("its MTU is {mtu}, where its peers have {usual}");
        let finding = match losing.contains(node) {
            // Without a majority, either side may be the wrong one.
            true if count * 2 <= mtus.len() => continue,
            true => Finding::fail(format!("{detail}, and full packets are lost"), FIX_MTU),
            false => Finding::warn(detail, FIX_MTU),
        };
        works.retain(|(a, b), _| a != node && b != node);
        findings.push(finding.figures((*mtu).into(), f64::from(usual), "bytes").on([*node]));
    }
    let sizes: BTreeSet<String> = mtus.values().map(u32::to_string).collect();
    let lost = format!("small packets arrive but full ones do not (MTU {})", Vec::from_iter(sizes).join(" or "));
    findings.extend(blamed(works, [&lost, &lost], FIX_MTU));
    let others = mtus.iter().filter_map(|(&node, &mtu)| {
        let finding = if proved.contains(node) {
            Finding::pass(format!("packets of {mtu} bytes arrive whole")).figures(mtu.into(), f64::from(usual), "bytes")
        } else if paths[node].iter().any(|(_, path)| path.reach == Reach::TcpOnly) {
            Finding::unknown("UDP or ICMP is filtered, so the MTU could not be proved", "allow both between nodes")
        } else {
            return None;
        };
        Some((node, finding))
    });
    with_passes(findings, others)
}

fn blamed(works: BTreeMap<Pair, bool>, [of_node, of_link]: [&str; 2], fix: &str) -> Vec<Finding> {
    let blame = blame::blame(works);
    let nodes = blame.nodes.into_iter().map(|node| Finding::fail(of_node, fix).on([node]));
    let links = blame.links.into_iter().map(|(a, b)| Finding::fail(of_link, fix).on([a, b]).scope(Scope::Link));
    let undecided = (!blame.undecided.is_empty()).then(|| {
        let scope = if blame.undecided.len() == 2 { Scope::Node } else { Scope::Cluster };
        let detail = format!("{of_link}, and no pair works that could tell which node is at fault");
        Finding::fail(detail, fix).on(blame.undecided).scope(scope)
    });
    nodes.chain(links).chain(undecided).collect()
}

/// Adds the finding of each node that no other names. A pass beside a failure says only that the rest is fine.
fn with_passes<'a>(mut findings: Vec<Finding>, others: impl Iterator<Item = (&'a str, Finding)>) -> Vec<Finding> {
    let named: BTreeSet<String> = findings.iter().flat_map(|finding| finding.nodes.clone()).collect();
    let has_failure = findings.iter().any(|finding| finding.verdict == Verdict::Fail);
    findings.extend(others.filter(|(node, _)| !named.contains(*node)).map(|(node, mut finding)| {
        if has_failure && finding.verdict == Verdict::Pass {
            finding.detail += ", apart from the failures";
        }
        finding.on([node])
    }));
    findings
}
