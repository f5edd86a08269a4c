//! The Slurm that a machine has, or will have once its distribution's packages are installed.

use std::fmt;

use super::SLURM_CONF;
use crate::Problem;
use crate::machines::stacks::differing;
use crate::machines::{Facts, Machine, file_id};
use crate::spec::Os;

/// munge refuses a credential that is 300 seconds out; this leaves room for drift.
const MAX_CLOCK_SKEW: i64 = 120;
const OLDEST: Release = Release(21, 8);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Release(pub u32, pub u32);

impl Release {
    pub fn of(facts: &Facts) -> Self {
        Self::installed(facts).unwrap_or(match facts.os().unwrap_or_default() {
            Os::Ubuntu2204 => Self(21, 8),
            Os::Debian12 => Self(22, 5),
            Os::Ubuntu2404 => Self(23, 11),
            Os::Debian13 => Self(24, 11),
        })
    }

    /// From the likes of `slurm-wlm 22.05.8`.
    fn installed(facts: &Facts) -> Option<Self> {
        let mut numbers = facts.sections.value("slurm", "version")?.split(' ').nth(1)?.split('.').map(str::parse);
        Some(Self(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.0, self.1)
    }
}

/// Before the packages are installed this is a forecast, which `up` checks again afterwards.
pub(super) fn has_pmix(facts: &Facts, mpi_wanted: bool) -> bool {
    let library =
        facts.sections.flag("slurm", "pmix_library") || (mpi_wanted && !facts.has_own("mpirun", "openmpi-bin"));
    let plugin = match Release::installed(facts) {
        Some(_) => facts.sections.flag("slurm", "pmix_plugin"),
        None => matches!(facts.os(), Some(Os::Debian12 | Os::Debian13)),
    };
    // 21.08 does not work with PMIx 4, which is what its distribution has.
    library && plugin && Release::of(facts) >= Release(22, 5)
}

pub(super) fn conflict(facts: &Facts) -> Option<Problem> {
    let found = |key| facts.sections.value("slurm", key).filter(|_| !facts.owns(&file_id(SLURM_CONF)));
    let fix = "leave this host out, write `stack: none`, or remove that Slurm; inspan never overwrites one";
    if let Some(daemon) = found("running") {
        Some(Problem::preflight(format!("runs a Slurm that is not ours ({daemon})"), fix))
    } else if let Some(path) = found("configured") {
        Some(Problem::preflight(format!("has a Slurm that is not ours ({path})"), fix))
    } else if Release::of(facts) < OLDEST {
        let fix = format!("upgrade it to {OLDEST} or later, or remove it");
        Some(Problem::preflight(format!("has Slurm {}", Release::of(facts)), fix))
    } else if facts.hostname == "localhost" {
        let fix = "run `sudo hostnamectl set-hostname NAME` there";
        Some(Problem::preflight("is called localhost, so Slurm would listen on loopback", fix))
    } else {
        None
    }
}

pub(super) fn disagreements(machines: &[Machine]) -> Vec<Problem> {
    let releases = differing(machines, |facts| Some(Release::of(facts).to_string())).map(|list| {
        let cause = format!("the hosts would run different Slurm releases: {list}");
        Problem::preflight(cause, "give them all the same operating system release")
    });
    let ids = differing(machines, |facts| facts.sections.value("slurm", "uid").map(str::to_owned)).map(|list| {
        Problem::preflight(format!("the user `slurm` has different ids: {list}"), "give it one id with `usermod -u`")
    });
    let head = machines.first().map_or(0, |head| head.facts.clock_offset);
    let clocks = machines.iter().filter_map(|machine| {
        let skew = machine.facts.clock_offset.saturating_sub(head).saturating_abs();
        let cause = format!("its clock is {skew} seconds from the head's, and munge refuses such credentials");
        (skew > MAX_CLOCK_SKEW)
            .then(|| Problem::preflight(cause, "run `sudo timedatectl set-ntp true` on both").on(&machine.host))
    });
    releases.into_iter().chain(ids).chain(clocks).collect()
}
