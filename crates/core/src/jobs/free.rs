//! How many GPUs a scheduler has left to give.

use std::collections::BTreeMap;

use serde_json::Value;

use super::ray::Answer;

/// Prints what [`in_slurm`] reads.
pub const ASK_SLURM: &str = include_str!("scripts/gpus-in-use.sh");
/// The only report of the use of resources that both of Ray's autoscalers fill.
pub const RAY_PATH: &str = "/api/cluster_status?format=1";

/// By node. One that is drained, reserved or has no core left has none.
pub fn in_slurm(listed: &str) -> Option<BTreeMap<String, usize>> {
    let node = |line: &str| {
        let [name, state, all, used] = line.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
        let is_open =
            ["idle", "mixed", "planned", "completing"].contains(&state.trim_end_matches(['-', '+', '~', '#']));
        Some((name.to_owned(), if is_open { gpus(all).saturating_sub(gpus(used)) } else { 0 }))
    };
    Some(listed.lines().filter_map(node).collect::<BTreeMap<_, _>>()).filter(|free| !free.is_empty())
}

/// From the likes of `gpu:8(S:0-1)` and `gpu:(null):2(IDX:0,3),shard:0`.
fn gpus(gres: &str) -> usize {
    let plain = gres.replace("(null)", "");
    let count = |entry: &str| entry.strip_prefix("gpu:")?.split('(').next()?.rsplit(':').next()?.parse::<u16>().ok();
    plain.split(',').filter_map(count).map(usize::from).sum()
}

/// The GPUs that are in use, even in part, or reserved for a placement group.
pub fn taken_in_ray(printed: &str) -> Option<usize> {
    let value: Value = Answer::parse(printed)?.json().ok()?;
    let (_, usage) = value["data"]["clusterStatus"].as_str()?.split_once("Usage:")?;
    let mut lines = usage.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let Some(words) = lines.find(|words| words.get(1) == Some(&"GPU")) else { return Some(0) };
    let number = |word: &str| word.trim_start_matches('(').split('/').next()?.parse::<f64>().ok();
    let idle_in_groups = match words[2..] {
        [used, "used", "of", reserved, ..] => number(reserved)? - number(used)?,
        _ => 0.0,
    };
    Some((number(words[0])? + idle_in_groups - 1e-6).ceil() as usize)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_nodes_that_take_jobs_have_free_gpus() {
        let listed = "a mixed gpu:8(S:0-1) gpu:(null):3(IDX:0,2-3)\nb idle gpu:x:2,gpu:y:2,shard:8 gpu:x:0(IDX:N/A)\n\
            c drained gpu:8 gpu:0\nd idle* gpu:8 gpu:0\ne allocated gpu:8 gpu:1(IDX:0)\nf idle (null) (null)\n";
        assert_eq!(Vec::from_iter(in_slurm(listed).unwrap().into_values()), [5, 4, 0, 0, 0, 0]);
        assert_eq!(in_slurm("sinfo: error: Unable to contact slurm controller"), None);
    }

    #[test]
    fn a_part_of_a_gpu_and_a_reservation_count_as_taken() {
        let taken = |text: &str| {
            taken_in_ray(&format!("HTTP/1.0 200 OK\r\n\r\n{}", json!({ "data": { "clusterStatus": text } })))
        };
        assert_eq!(taken("Total Usage:\n 1.0/4.0 CPU\n 0.5/8.0 GPU\n"), Some(1));
        assert_eq!(taken("Usage:\n 3.0/8.0 GPU (1.0 used of 4.0 reserved in placement groups)\n"), Some(6));
        assert_eq!(taken("Usage:\n 0.0/8.0 GPU\n"), Some(0));
        assert_eq!(taken("No cluster status. It may take a few seconds"), None);
    }
}
