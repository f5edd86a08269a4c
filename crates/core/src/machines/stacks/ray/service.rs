//! The Ray process of one node, its settings, and the proof that it takes tasks.

use serde_json::json;

use super::environment::{INSTALL, REQUIREMENTS};
use super::{LAUNCH, PROOF, TOKEN, TOKEN_PATH, UNIT};
use crate::machines::stacks::base::{HOSTS, service, unit_file};
use crate::machines::{File, Fleet, Node, Ref, Resource, Unit, block_id, command_id, file_id, unit_id};
use crate::spec::ray::has_tokens;
use crate::template::render;
use crate::{Problem, Script, join, quote};

const PORT: u16 = 6379;
/// All below 9000, where some machines begin to give ports to outgoing connections.
const ON_EVERY_NODE: [&str; 9] = [
    "--node-manager-port=6381",
    "--object-manager-port=6382",
    "--runtime-env-agent-port=6383",
    "--dashboard-agent-grpc-port=6384",
    "--dashboard-agent-listen-port=6385",
    "--metrics-export-port=6386",
    "--min-worker-port=6400",
    "--max-worker-port=8199",
    "--disable-usage-stats",
];
const ON_THE_HEAD: [&str; 5] = [
    "--head",
    "--ray-client-server-port=6380",
    "--include-dashboard=true",
    "--dashboard-host=127.0.0.1",
    "--dashboard-port=8265",
];

pub(super) fn resources(fleet: &Fleet, node: &Node) -> Result<Vec<Resource>, Problem> {
    let login = &node.facts.login.name;
    let mode = if has_tokens(&fleet.cluster.ray.version) { "token" } else { "disabled" };
    let client = render(include_str!("templates/client.env.j2"), json!({ "mode": mode }))?;
    let inputs = [
        File::secret(TOKEN_PATH, TOKEN, login),
        File::public("/etc/inspan/ray/client.env", client),
        File::public("/etc/inspan/ray/node.sh", settings(fleet, node)?),
        File::program("/etc/inspan/ray/start.sh", format!("{LAUNCH}\n{}", include_str!("scripts/start.sh"))),
        unit_file(UNIT, render(include_str!("templates/inspan-ray.service.j2"), json!({ "login": login }))?),
    ];
    let ids = inputs.iter().map(|file| file_id(&file.path)).chain([file_id(REQUIREMENTS)]);
    let end_work = Some(Script::new(include_str!("scripts/end-work.sh")));
    let unit = Resource::unit(node.name, Unit { end_work, ..Unit::new(UNIT, ids) });
    let head = (!node.is_head()).then(|| Ref { node: fleet.head().name, id: unit_id(UNIT) });
    let expected = format!("{}={}", node.address, node.shape.gpus.len());
    let proof = Script::new(include_str!("scripts/prove.sh")).args([login, PROOF, &expected]);

    let files = inputs.map(|file| File { ends_work: true, ..file }).into_iter();
    let files = files.chain([File::public("/etc/profile.d/inspan-ray.sh", include_str!("scripts/profile.sh"))]);
    let mut resources: Vec<Resource> = files.map(|file| Resource::file(node.name, file)).collect();
    resources.extend(service(node, UNIT, login, "set -a; . /etc/inspan/ray/client.env; exec /etc/inspan/ray/start.sh"));
    // The head must start even so, or the other nodes would be lost with its GPUs.
    let unit = unit.after_own(head.is_some().then_some(crate::machines::stacks::base::GPUS_ANSWER));
    resources.push(unit.after_own([block_id(HOSTS), command_id(INSTALL)]).after(head));
    if node.is_head() {
        let script = concat!(include_str!("../../../jobs/scripts/ray-http.sh"), include_str!("scripts/dashboard.sh"));
        let script = Script::new(script).args([login, include_str!("scripts/dashboard.py")]);
        let revive = Resource::command(node.name, "ray-dashboard", "bring back Ray's dashboard; jobs go on", script);
        resources.push(revive.after_own([unit_id(UNIT)]));
    }
    resources.push(Resource::proof(node.name, "task", proof).after_own([unit_id(UNIT)]));
    Ok(resources)
}

/// Nothing here changes when nodes come and go, so a resize restarts no Ray.
fn settings(fleet: &Fleet, node: &Node) -> Result<String, Problem> {
    let (ray, head) = (&fleet.cluster.ray, fleet.head().address);
    let mut arguments: Vec<String> = match node.is_head() {
        true => ON_THE_HEAD.into_iter().map(Into::into).chain([format!("--port={PORT}")]).collect(),
        false => vec![format!("--address={head}:{PORT}")],
    };
    arguments.extend([format!("--node-ip-address={}", node.address), format!("--node-name={}", node.name)]);
    arguments.push(format!("--num-gpus={}", node.shape.gpus.len()));
    arguments.extend(node.shape.overridden.then(|| format!("--num-cpus={}", node.shape.cpus.logical)));
    arguments.extend(ON_EVERY_NODE.into_iter().map(Into::into).chain(ray.args.iter().cloned()));
    let values = json!({
        "head": (!node.is_head()).then(|| format!("{head}/{PORT}")),
        "interface": quote(&node.interface),
        "env": ray.env.iter().map(|(name, value)| format!("{name}={}", quote(value))).collect::<Vec<_>>(),
        "arguments": arguments.iter().map(|argument| join([argument])).collect::<Vec<_>>(),
    });
    render(include_str!("templates/node.sh.j2"), values)
}
