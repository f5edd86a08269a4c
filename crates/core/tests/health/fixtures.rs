//! What healthy nodes would print, for tests to damage.

use std::collections::BTreeMap;
use std::time::Duration;

use inspan_core::health::{Check, Cluster, Finding, Node, Outputs, Report, Settings, Verdict};

pub const H100: &str = "NVIDIA H100 80GB HBM3";
pub const ELAPSED: Duration = Duration::from_secs(4);

pub fn name(node: usize) -> String {
    format!("node-{node}")
}

pub fn cluster(nodes: usize) -> Cluster {
    let node =
        |n: usize| Node { name: name(n), address: [10, 0, (n / 250) as u8, (n % 250) as u8].into(), gpus: Some(8) };
    Cluster { shared: Some("/shared".into()), names_resolve: true, ..Cluster::new((0..nodes).map(node).collect()) }
}

pub fn query(gpus: usize) -> String {
    let gpu = |index| include_str!("fixtures/gpu.txt").replace("BUS", &format!("{:02X}", 16 + index));
    format!("Driver Version : 570.86.15\nAttached GPUs : {gpus}\n{}", (0..gpus).map(gpu).collect::<String>())
}

/// The matrix product of eight healthy GPUs.
pub fn products() -> String {
    let gpus: String = (0..8).map(|index| format!("0000:{:02X}:00.0 done 600.000 120901\n", 16 + index)).collect();
    format!("@@ matmul\n\n{gpus}@status 0")
}

pub fn port(device: &str, state: &str, physical: &str, rate: &str, layer: &str) -> String {
    let folder = format!("/sys/class/infiniband/{device}");
    let files = [
        ("state", format!("4: {state}")),
        ("phys_state", format!("5: {physical}")),
        ("rate", format!("{rate} Gb/sec (4X)")),
        ("link_layer", layer.into()),
    ];
    format!(
        "{folder}/fw_ver:28.39.1002\n{}",
        files.map(|(file, text)| format!("{folder}/ports/1/{file}:{text}\n")).concat()
    )
}

/// One node's output, by section. A section ends with its command's status.
#[derive(Clone)]
pub struct Probe(pub BTreeMap<&'static str, String>);

impl Probe {
    /// Eight H100s, eight InfiniBand ports, and a spare port that is down.
    pub fn healthy(cluster: &Cluster, own: usize) -> Self {
        let count = cluster.nodes.len();
        let peers =
            (1..count).filter(|step| *step <= 4 || count - step <= 4).map(|step| &cluster.nodes[(own + step) % count]);
        let links: String = (0..18).map(|link| format!("\t Link {link}: 26.562 GB/s\n")).collect();
        let ports: String =
            (0..8).map(|n| port(&format!("mlx5_{n}"), "ACTIVE", "LinkUp", "400", "InfiniBand")).collect();
        let counters =
            ["link_downed", "symbol_error"].map(|c| format!("/sys/class/infiniband/mlx5_0/ports/1/counters/{c}:0\n"));
        let commands = [
            ("gpus", query(8)),
            ("nvlink", (0..8).map(|gpu| format!("GPU {gpu}: {H100} (UUID: GPU-{gpu})\n{links}")).collect()),
            ("kernel_log", String::new()),
            ("rdma", ports + &port("mlx5_9", "DOWN", "Disabled", "40", "Ethernet")),
            ("counters_before", counters.concat()),
            ("counters_after", counters.concat()),
            ("disks", "/dev/root 900000000 100000000 800000000 12% /\ntmpfs 8000000 0 8000000 0% /dev/shm".into()),
            ("inodes", "/dev/root 5000 1000 4000 20% /".into()),
            ("shared", "inode=77\nhead:/shared 900000000 200000000 700000000 23% /shared".into()),
            ("names", peers.clone().map(|peer| format!("{} {}\n", peer.name, peer.address)).collect()),
            ("network", peers.map(|peer| format!("{} whole 9000\n", peer.name)).collect()),
        ];
        let mut sections: BTreeMap<_, _> =
            commands.into_iter().map(|(name, text)| (name, text + "\n@status 0")).collect();
        let host = "started=1000\nkernel=6.8.0\nuptime=200000\nhas_address=yes\npci_gpus=8\npeermem=yes\nmemlock=unlimited\nverbs=yes";
        sections.extend([("host", format!("{host}\nboot={own}")), ("end", "ended=1002".into())]);
        Self(sections)
    }

    /// Replaces the first `old`.
    pub fn edit(&mut self, section: &'static str, old: &str, new: &str) -> &mut Self {
        assert!(self.0[section].contains(old), "{section} has no {old:?}");
        self.0.insert(section, self.0[section].replacen(old, new, 1));
        self
    }

    pub fn edit_all(&mut self, section: &'static str, old: &str, new: &str) -> &mut Self {
        self.0.insert(section, self.0[section].replace(old, new));
        self
    }

    pub fn set(&mut self, section: &'static str, text: &str, status: u8) -> &mut Self {
        self.0.insert(section, format!("{text}\n@status {status}"));
        self
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|(name, text)| format!("@@ {name}\n{text}\n")).collect()
    }
}

pub fn outputs(cluster: &Cluster, damage: impl Fn(usize, &mut Probe)) -> Outputs {
    let output = |node| {
        let mut probe = Probe::healthy(cluster, node);
        damage(node, &mut probe);
        (name(node), Ok(probe.text()))
    };
    (0..cluster.nodes.len()).map(output).collect()
}

pub fn judge(cluster: Cluster, settings: Settings, outputs: &Outputs) -> Report {
    let mut check = Check::quick(cluster, settings).expect("the cluster is valid");
    check.record(outputs, ELAPSED);
    assert_eq!(check.next_round(), None);
    check.finish()
}

pub fn quick(nodes: usize, damage: impl Fn(usize, &mut Probe)) -> Report {
    judge(cluster(nodes), Settings::default(), &outputs(&cluster(nodes), damage))
}

/// Four nodes, of which `node-2` is damaged.
pub fn with_one(damage: impl Fn(&mut Probe) -> &mut Probe) -> Report {
    quick(4, |node, probe| {
        if node == 2 {
            damage(probe);
        }
    })
}

/// Four nodes, all changed alike.
pub fn with_all(change: impl Fn(&mut Probe) -> &mut Probe) -> Report {
    quick(4, |_, probe| {
        change(probe);
    })
}

#[track_caller]
pub fn result<'a>(report: &'a Report, check: &str) -> &'a Finding {
    report.results.iter().find(|finding| finding.check == check).unwrap_or_else(|| panic!("no {check} in\n{report}"))
}

/// `check` gives the report's verdict, and it is about `node-2` alone.
#[track_caller]
pub fn assert_names(report: &Report, check: &str, verdict: Verdict, words: &str) {
    let finding = result(report, check);
    let suspects = if verdict == Verdict::Fail { vec![name(2)] } else { vec![] };
    assert_eq!((report.verdict, finding.verdict), (verdict, verdict), "{report}");
    assert_eq!((&finding.nodes, &report.suspects), (&vec![name(2)], &suspects), "{report}");
    assert!(finding.detail.contains(words) && finding.fix.is_some(), "{report}");
}

#[track_caller]
pub fn assert_passes(report: &Report) {
    assert_eq!(report.verdict, Verdict::Pass, "{report}");
}

/// A whole run of nccl-tests from 1 MiB to 4 GiB, which ends at `bus` GB/s.
pub fn nccl_log(hosts: &[String], each: usize, gpu: &str, all_reduce: bool, bus: f64) -> String {
    let ranks = hosts.len() * each;
    let mut log =
        "# nThread 1 nGpus 1 minBytes 1048576 maxBytes 4294967296 step: 4(factor) validation: 1\n#\n".to_owned();
    for rank in 0..ranks {
        log += &format!(
            "#  Rank {rank:2} Group  0 Pid 70 on {} device {:2} [0000:19:00] {gpu}\n",
            hosts[rank / each],
            rank % each
        );
    }
    log += "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n";
    let factor = (ranks as f64 - 1.0) / ranks as f64 * if all_reduce { 2.0 } else { 1.0 };
    for step in 0..7 {
        let (bytes, bus) = (1_u64 << (20 + 2 * step), bus * f64::from(step + 1) / 7.0);
        let half = format!("{:.1}  {:.2}  {bus:.2}  0", bytes as f64 / (bus / factor) / 1e3, bus / factor);
        log += &format!(
            "  {bytes}  {}  float  {}  -1  {half}  {half}\n",
            bytes / 4,
            if all_reduce { "sum" } else { "none" }
        );
    }
    log + &format!("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : {:.3}\n", bus * 4.0 / 7.0)
}
