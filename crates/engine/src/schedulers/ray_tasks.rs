//! On Ray, a command that must run on the nodes with their GPUs, as it would on Slurm, and not once on the head.

use inspan_core::jobs::{Array, argv};

use crate::jobs::Request;

/// For the job's record.
pub const FILES: [(&str, &str); 2] =
    [("ray_tasks.py", include_str!("scripts/ray_tasks.py")), ("ray-task.sh", include_str!("scripts/ray-task.sh"))];

/// The arguments of `ray_tasks.py`. With `array`, it runs all members.
pub fn arguments(request: &Request, (nodes, gpus): (u32, u32), array: Option<&Array>) -> Vec<String> {
    let at_once = array.map_or(0, |array| array.limit.unwrap_or(array.indices.len() as u32));
    [nodes, gpus, at_once].iter().map(u32::to_string).chain(argv(&request.command())).collect()
}
