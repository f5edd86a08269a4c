//! From the paths that failed to the nodes that are at fault.

use std::collections::{BTreeMap, BTreeSet};

/// Two nodes by name, the lesser first.
pub type Pair<'a> = (&'a str, &'a str);

pub fn pair<'a>(a: &'a str, b: &'a str) -> Pair<'a> {
    (a.min(b), a.max(b))
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Blame<'a> {
    /// Nodes that fail with most of their peers.
    pub nodes: Vec<&'a str>,
    /// Failures that those do not explain, between nodes that work with others.
    pub links: Vec<Pair<'a>>,
    /// When nothing works at all, nobody can be singled out from these.
    pub undecided: BTreeSet<&'a str>,
}

/// `works` holds every pair that was tried.
pub fn blame<'a>(mut works: BTreeMap<Pair<'a>, bool>) -> Blame<'a> {
    let mut blame = Blame::default();
    if !works.values().any(|works| *works) {
        blame.undecided = works.keys().flat_map(|(a, b)| [*a, *b]).collect();
        return blame;
    }
    loop {
        let mut tallies = BTreeMap::<&str, (usize, usize)>::new();
        for (node, works) in works.iter().flat_map(|((a, b), works)| [(*a, *works), (*b, *works)]) {
            let (failed, tried) = tallies.entry(node).or_default();
            *failed += usize::from(!works);
            *tried += 1;
        }
        // Nodes that work with nobody go all at once. Any other waits its turn, since they may explain its failures.
        let candidates = tallies.into_iter().filter(|(_, (failed, tried))| *failed >= 2 && failed * 2 > *tried);
        let (isolated, others): (Vec<_>, Vec<_>) = candidates.partition(|(_, (failed, tried))| failed == tried);
        let worst = others.into_iter().max_by_key(|(_, (failed, tried))| failed * 1000 / tried);
        let culprits: BTreeSet<&str> = match isolated.is_empty() {
            true => worst.into_iter().map(|(node, _)| node).collect(),
            false => isolated.into_iter().map(|(node, _)| node).collect(),
        };
        if culprits.is_empty() {
            break;
        }
        works.retain(|(a, b), _| !culprits.contains(a) && !culprits.contains(b));
        blame.nodes.extend(culprits);
    }
    blame.links = works.into_iter().filter(|(_, works)| !works).map(|(pair, _)| pair).collect();
    blame
}
