//! What makes a run of a collective worthless however fast it was. Saved logs and live runs share these rules.

use std::collections::BTreeSet;

use crate::health::parse::nccl::Run;
use crate::health::report::{Point, abridged};

/// The shape that a run was meant to have, as far as it is known.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wanted {
    pub nodes: Option<u32>,
    pub ranks: Option<u32>,
    pub rdma: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flaw {
    pub detail: String,
    pub fix: &'static str,
    /// Data was damaged. Unlike a slow run, a later good one does not excuse this.
    pub corrupts: bool,
    /// The hosts at fault, where the run shows that others were not.
    pub hosts: Vec<String>,
}

const SEE_ERROR: &str = "give the whole output to `inspan diagnose --log FILE`";
const LAUNCH: &str =
    "build nccl-tests with MPI=1, and launch it on every node and GPU with mpirun or `srun --mpi=pmix`";

pub fn flaw(run: &Run, wanted: Wanted) -> Option<Flaw> {
    let plain = |detail: String, fix| Some(Flaw { detail, fix, corrupts: false, hosts: Vec::new() });
    let wrong: f64 = run.rows.iter().map(|row| row.out_of_place.wrong + row.in_place.wrong).sum();
    if wrong > 0.0 || run.out_of_bounds > Some(0) {
        let detail =
            if wrong > 0.0 { format!("{wrong} values came out wrong") } else { "values came out wrong".into() };
        let fix = "do not train here: look for ECC errors and Xids, and run `dcgmi diag -r 3`";
        return Some(Flaw { detail, fix, corrupts: true, hosts: Vec::new() });
    }
    if let Some(on_sockets) = run.networks.get("Socket").filter(|_| wanted.rdma) {
        let others: BTreeSet<&String> =
            run.networks.iter().filter(|(name, _)| *name != "Socket").flat_map(|(_, hosts)| hosts).collect();
        let hosts: Vec<String> = on_sockets.iter().filter(|host| !host.is_empty()).cloned().collect();
        let singled_out = others.iter().any(|host| !on_sockets.contains(*host));
        return Some(Flaw {
            detail: format!("NCCL fell back to TCP sockets on {}", abridged(&hosts)),
            fix: "give the job the RDMA devices and libibverbs, and check NCCL_IB_DISABLE, NCCL_IB_HCA and NCCL_NET",
            corrupts: false,
            hosts: if singled_out { hosts } else { Vec::new() },
        });
    }
    if let Some(failure) = &run.failure {
        return plain(format!("the run failed: {failure}"), SEE_ERROR);
    }
    if run.has_twin_ranks() {
        let detail = "several processes have the same rank, so each ran a test of its own, as without MPI";
        return plain(detail.into(), LAUNCH);
    }
    let Some(largest) = run.largest() else { return plain("the run gave no result".into(), SEE_ERROR) };
    // Sizes are rounded down to a multiple of the ranks.
    let stopped_early = run.max_bytes.map_or(largest.bytes < LARGE_BYTES, |most| largest.bytes < most / 100 * 99);
    if run.out_of_bounds.is_none() && (run.torn || stopped_early) {
        return plain(format!("the run was cut short after {} messages", size(largest.bytes)), SEE_ERROR);
    }
    if let (Some(found), Some(wanted)) = (ranks(run), wanted.ranks)
        && found < wanted
        && (!run.ranks.is_empty() || !could_have(run, wanted))
    {
        return plain(format!("only {found} of {wanted} ranks took part"), LAUNCH);
    }
    match (hosts(run), wanted.nodes) {
        (Some(hosts), Some(wanted)) if hosts.len() < wanted as usize => {
            plain(format!("the ranks ran on only {} of {wanted} hosts", hosts.len()), LAUNCH)
        }
        _ if ranks(run) == Some(1) => plain("a single rank ran, so no data moved".into(), LAUNCH),
        _ => None,
    }
}

/// Smaller messages measure latency as much as bandwidth.
pub const LARGE_BYTES: u64 = 1_000_000_000;

pub fn is_all_reduce(run: &Run) -> bool {
    match &run.program {
        Some(program) => program.contains("all_reduce"),
        // Reduce-scatter has an operator too, but a bus bandwidth below the algorithm's.
        None => run.largest().is_some_and(|row| row.reduces) && bus_ratio(run).is_none_or(|(_, most)| most >= 1.0),
    }
}

/// The bounds of bus over algorithm bandwidth, given that both are printed rounded.
fn bus_ratio(run: &Run) -> Option<(f64, f64)> {
    let timings = run.rows.iter().map(|row| row.out_of_place);
    let timing = timings.max_by(|a, b| a.algorithm_bandwidth.total_cmp(&b.algorithm_bandwidth))?;
    let (bus, algorithm) = (timing.bus_bandwidth, timing.algorithm_bandwidth);
    let rounding = if algorithm < 1000.0 { 0.005 } else { 0.05 };
    (algorithm > 0.1).then(|| ((bus - rounding) / (algorithm + rounding), (bus + rounding) / (algorithm - rounding)))
}

/// Bus over algorithm bandwidth is 2(n-1)/n for all-reduce over n ranks, and (n-1)/n for all-gather and its kin.
fn ratio_limit(run: &Run) -> f64 {
    if is_all_reduce(run) { 2.0 } else { 1.0 }
}

fn could_have(run: &Run, ranks: u32) -> bool {
    bus_ratio(run).is_none_or(|(_, most)| ratio_limit(run) * (1.0 - 1.0 / f64::from(ranks)) <= most)
}

/// From the list of ranks, or else from the arithmetic of the table, which is exact only for few ranks.
pub fn ranks(run: &Run) -> Option<u32> {
    run.ranks.iter().map(|rank| rank.number.saturating_add(1)).max().or_else(|| {
        let (least, most) = bus_ratio(run)?;
        let share = (least + most) / 2.0 / ratio_limit(run);
        (share < 0.9995).then(|| (1.0 / (1.0 - share)).round() as u32)
    })
}

/// Known only if every rank is listed: people often cut that list from what they save.
pub fn hosts(run: &Run) -> Option<Vec<String>> {
    let hosts: BTreeSet<&String> = run.ranks.iter().map(|rank| &rank.host).collect();
    (!hosts.is_empty() && ranks(run) == Some(run.ranks.len() as u32)).then(|| hosts.into_iter().cloned().collect())
}

pub fn points(run: &Run) -> Vec<Point> {
    let rows = run.rows.iter().filter(|row| row.bytes > 0);
    rows.map(|row| Point { bytes: row.bytes, bus_bandwidth: row.out_of_place.bus_bandwidth }).collect()
}

pub fn size(bytes: u64) -> String {
    let (shift, unit) =
        [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| bytes >> shift > 0).unwrap_or((0, "B"));
    format!("{} {unit}", (bytes as f64 / f64::from(1 << shift) * 10.0).round() / 10.0)
}
