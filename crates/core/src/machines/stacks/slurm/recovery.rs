//! Restarts the jobs of `run --restarts` within a minute or so of a node's death. Slurm alone would take over seven.

use crate::Problem;
use crate::jobs::SILENT_HOSTS;
use crate::machines::stacks::base::Timer;
use crate::machines::{File, Node, Resource, file_id};

const PROBE: &str = "/etc/inspan/recovery/silent.pl";

pub(super) fn resources(head: &Node) -> Result<Vec<Resource>, Problem> {
    let program = File::program("/etc/inspan/recovery/recover.sh", include_str!("scripts/recover.sh"));
    let (purpose, needs) = ("Restarts jobs that have lost a node", vec![file_id(PROBE)]);
    let mut resources = Timer { name: "inspan-recovery", purpose, seconds: 10, program, needs }.resources(head)?;
    resources.push(Resource::file(head.name, File::program(PROBE, SILENT_HOSTS)));
    Ok(resources)
}
