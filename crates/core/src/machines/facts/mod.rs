//! What a machine is, gathered by one script in one exchange.
//!
//! Invariant: stacks branch only on facts that applying them leaves as they were. Where a fact would flip, such as
//! "mpirun is installed", ask instead whether it was so without inspan ([`Facts::has_own`]).

mod gpu;
mod network;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use self::gpu::Gpus;
pub use self::network::Address;
use super::stacks;
use crate::machines::Roster;
use crate::record::{Outcome, Record};
use crate::spec::Os;
use crate::{Choice, Problem, Sections, sections};

/// The probes to run, in order. Every stack's is among them, since a node may still run a stack that the file dropped.
pub fn probes() -> impl Iterator<Item = &'static str> {
    [concat!(include_str!("../../health/scripts/confined.sh"), include_str!("probe.sh")), include_str!("probe-gpus.sh")]
        .into_iter()
        .chain(stacks::ALL.iter().filter_map(|stack| stack.probe()))
}

#[derive(Debug, Clone)]
pub struct Facts {
    /// As in `ubuntu-24.04`.
    pub os_name: String,
    pub arch: String,
    /// Without its domain.
    pub hostname: String,
    /// Equal only for two connections to one running machine. Clones share a machine id, so that would not do.
    pub identity: String,
    /// Seconds that its clock is ahead of the operator's.
    pub clock_offset: i64,
    pub login: Account,
    pub ssh_port: u16,
    pub host_keys: Vec<String>,
    pub cpus: Cpus,
    /// Without that of the GPUs.
    pub memory_mib: u64,
    pub gpus: Gpus,
    pub addresses: Vec<Address>,
    pub record: Option<Arc<Record>>,
    pub outcome: Option<Outcome>,
    /// Only the head has one.
    pub roster: Option<Roster>,
    /// Everything as it was printed, for the parts that only one stack reads.
    pub sections: Sections,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    pub name: String,
    pub uid: u32,
    pub home: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cpus {
    pub logical: u32,
    pub cores: u32,
    pub sockets: u32,
}

impl Facts {
    /// `now` is the operator's clock when the output arrived, in seconds since 1970.
    pub fn parse(output: &str, now: i64) -> Result<Self, Problem> {
        let sections = Sections::parse(output);
        let system = |key| sections.required::<String>("system", key);
        let count = |key| sections.required::<u32>("system", key).map(|count| count.max(1));
        let hostname = system("hostname")?.split('.').next().unwrap_or_default().to_owned();
        // The host name is written into files on every other node.
        if hostname.is_empty() || !hostname.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(sections::unreadable("hostname"));
        }
        let is_key = |line: &&str| line.split(' ').count() == 2;
        let gpus = Gpus::parse(&sections, sections.flag("system", "container"));
        let beside_cpus = sections.required::<u64>("system", "cpu_memory_kib").ok().filter(|_| gpus.present > 0);
        Ok(Self {
            os_name: system("os")?,
            arch: system("arch")?,
            hostname,
            identity: system("identity")?,
            clock_offset: sections.required::<i64>("system", "time")?.saturating_sub(now),
            login: Account::parse(&system("login")?).ok_or_else(|| sections::unreadable("login user"))?,
            ssh_port: sections.required("system", "ssh_port").unwrap_or(22),
            host_keys: sections.text("host_keys").lines().filter(is_key).map(str::to_owned).collect(),
            cpus: Cpus { logical: count("cpus")?, cores: count("cores")?, sockets: count("sockets")? },
            memory_mib: sections.required::<u64>("system", "memory_kib")?.min(beside_cpus.unwrap_or(u64::MAX)) / 1024,
            gpus,
            addresses: network::addresses(&sections),
            record: Record::parse(sections.text("journal"))?.map(Arc::new),
            outcome: serde_json::from_str(sections.text("outcome")).ok(),
            roster: Roster::parse(sections.text("roster"))?,
            sections,
        })
    }

    /// What a probe would print if nothing on the machine changed, for planning while it is away. It holds no secret.
    pub fn cached_facts(&self) -> String {
        let lasting = [
            "system",
            "programs",
            "addresses",
            "routes",
            "host_keys",
            "gpu_hardware",
            "nvswitches",
            "gpu_driver",
            "gpu_devices",
            "gpu_places",
            "mpi",
            "accounts",
            "homes",
            "user_ids",
            "taken_ids",
            "shared",
            "slurm",
        ];
        self.printed(lasting)
    }

    /// As the probe printed them, for a bug report. Ray's jobs and actors are left out, since they hold their variables.
    pub fn reported(&self) -> String {
        self.printed(self.sections.names().filter(|name| !["journal", "ray_jobs", "ray_actors"].contains(name)))
    }

    /// The files from which the probe of a user with no sudo reads the record. They hold no script and no log.
    pub fn published(&self) -> Option<[(&'static str, String); 3]> {
        let outcome = match self.outcome.clone() {
            Some(Outcome::Failed { step, .. }) => Outcome::Failed { step, log: "only root can read why".to_owned() },
            other => other.unwrap_or(Outcome::Unfinished),
        };
        let notes = if self.gpus.simulated { "had_simulated_gpus=yes" } else { "" };
        let journal = self.record.as_deref()?.outline();
        Some([("notes", notes.to_owned()), ("outcome", serde_json::json!(outcome).to_string()), ("journal", journal)])
    }

    fn printed<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> String {
        let section = |name: &str, text: &str| format!("@@ {name}\n{text}\n");
        let outline = self.record.as_deref().map(Record::outline).unwrap_or_default();
        let kept = names.into_iter().map(|name| section(name, self.sections.text(name)));
        kept.chain([section("journal", &outline)]).collect()
    }

    /// The facts of a machine that is away, from its [`Self::cached_facts`].
    pub fn recall(cached_facts: &str) -> Result<Self, Problem> {
        Self::parse(&format!("{cached_facts}@@ away\n"), 0)
    }

    /// Whether these were recalled, not gathered just now.
    pub fn is_away(&self) -> bool {
        self.sections.has("away")
    }

    pub fn os(&self) -> Option<Os> {
        Os::from_word(&self.os_name)
    }

    /// A yes-or-no fact about the system, such as `container` or `cgroup_v2`.
    pub fn is(&self, key: &str) -> bool {
        self.sections.flag("system", key)
    }

    /// Who is running `up` or `down` on this machine now.
    pub fn locked_by(&self) -> Option<&str> {
        self.sections.value("system", "locked_by")
    }

    /// Makes them what they will be once the run that gathered them has written its outcome and let go of its lock.
    pub fn conclude(&mut self, outcome: Outcome) {
        self.outcome = Some(outcome);
        self.sections.remove("system", "locked_by");
    }

    /// Whether `program` is there through no doing of inspan's, which would have brought it in `package`.
    pub fn has_own(&self, program: &str, package: &str) -> bool {
        self.sections.text("programs").lines().any(|name| name == program) && !self.was_given(package)
    }

    /// Whether inspan has installed this package.
    pub fn was_given(&self, package: &str) -> bool {
        let ours =
            |record: &Record| record.added_packages.contains(package) || record.requested_packages.contains(package);
        self.record.as_deref().is_some_and(ours)
    }

    /// The name of a library's package, which gained an ending on newer systems when `time_t` grew.
    pub fn t64(&self, package: &str) -> String {
        let ending = if matches!(self.os(), Some(Os::Ubuntu2404 | Os::Debian13)) { "t64" } else { "" };
        format!("{package}{ending}")
    }

    /// The packages that inspan must supply for these pairs of program and package.
    pub fn missing(&self, programs: &[(&str, &str)]) -> BTreeSet<String> {
        let lacking = programs.iter().filter(|(program, package)| !self.has_own(program, package));
        lacking.map(|pair| pair.1.to_owned()).collect()
    }

    /// Whether inspan has claimed this resource.
    pub fn owns(&self, id: &str) -> bool {
        self.record.as_deref().is_some_and(|record| record.claim(id).is_some())
    }
}

impl Account {
    fn parse(text: &str) -> Option<Self> {
        let [name, uid, home] = text.split(':').collect::<Vec<_>>()[..] else { return None };
        let plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c));
        let account = Self { name: name.into(), uid: uid.parse().ok()?, home: home.trim_end_matches('/').into() };
        (plain && home.starts_with('/')).then_some(account)
    }

    pub fn root() -> Self {
        Self { name: "root".into(), uid: 0, home: "/root".into() }
    }
}
