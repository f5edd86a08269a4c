//! The Ray process of one node, its settings, and the proof that it takes tasks.

use serde_json::json;

use super::environment::{GUARD, INSTALL, REQUIREMENTS};
use super::{LAUNCH, PROOF, TOKEN, TOKEN_PATH, UNIT, closing};
use crate::machines::stacks::base::{GPUS_ANSWER, HOSTS, cuda_program, drain_of, ready_for_cuda, service, unit_file};
use crate::machines::{File, Fleet, Node, Ref, Resource, Roster, Unit, block_id, command_id, file_id, unit_id};
use crate::spec::ray::Access;
use crate::template::render;
use crate::{Problem, Script, join, quote};

const PORT: u16 = 6379;
const CERTIFICATES: &str = "/var/lib/inspan-ray/tls";
/// All below 9000, where some machines begin to give ports to outgoing connections. NeMo RL keeps 3000 to 8999 for its
/// own servers, and NFS has 2049.
const ON_EVERY_NODE: [&str; 9] = [
    "--node-manager-port=6381",
    "--object-manager-port=6382",
    "--runtime-env-agent-port=6383",
    "--dashboard-agent-grpc-port=6384",
    "--dashboard-agent-listen-port=6385",
    "--metrics-export-port=6386",
    "--min-worker-port=2050",
    "--max-worker-port=2999",
    "--disable-usage-stats",
];
const NEEDS_DASHBOARD: &str = "--include-dashboard=true";
const ON_THE_HEAD: [&str; 5] =
    ["--head", "--ray-client-server-port=6380", NEEDS_DASHBOARD, "--dashboard-host=127.0.0.1", "--dashboard-port=8265"];

pub(super) fn resources(fleet: &Fleet, node: &Node) -> Result<Vec<Resource>, Problem> {
    let login = &node.facts.login.name;
    let access = fleet.cluster.ray.access();
    let mode = if access == Access::Token { "token" } else { "disabled" };
    let closing =
        Vec::from_iter(closing::variables(CERTIFICATES).into_iter().filter(|_| access == Access::Certificates));
    let client = render(include_str!("templates/client.env.j2"), json!({ "mode": mode, "closing": closing }))?;
    let inputs = [
        File::secret(TOKEN_PATH, TOKEN, login),
        File::public("/etc/inspan/ray/client.env", client),
        File::public("/etc/inspan/ray/node.sh", settings(fleet, node)?),
        File::program("/etc/inspan/ray/start.sh", start_script(node, access)),
        unit_file(UNIT, render(include_str!("templates/inspan-ray.service.j2"), json!({ "login": login }))?),
    ];
    let ids = inputs.iter().map(|file| file_id(&file.path)).chain([file_id(REQUIREMENTS)]);
    let end_work = Some(Script::new(include_str!("scripts/end-work.sh")));
    let unit = Resource::unit(node.name, Unit { end_work, ..Unit::new(UNIT, ids) });
    let expected = format!("{}={}", node.address, node.shape.gpus.len());
    let proof = Script::new(include_str!("scripts/prove.sh")).args([login, PROOF, &expected, cuda_program(node)]);
    let proof = proof.args(drain_of(&fleet.head().facts, node.name).filter(|_| !node.is_head()));

    let files = inputs.map(|file| File { ends_work: true, ..file }).into_iter();
    let files = files.chain([File::public("/etc/profile.d/inspan-ray.sh", include_str!("scripts/profile.sh"))]);
    let mut resources: Vec<Resource> = files.map(|file| Resource::file(node.name, file)).collect();
    resources.extend(service(node, UNIT, login, "set -a; . /etc/inspan/ray/client.env; exec /etc/inspan/ray/start.sh"));
    // The head must start even so, or the other nodes would be lost with its GPUs.
    let unit = unit.after_own((!node.is_head()).then_some(GPUS_ANSWER));
    resources
        .push(unit.after_own([block_id(HOSTS), command_id(INSTALL), command_id(GUARD)]).after(awaited(fleet, node)));
    if node.is_head() {
        let script = concat!(include_str!("../../../jobs/scripts/ray-http.sh"), include_str!("scripts/dashboard.sh"));
        let script = Script::new(script).args([login, include_str!("scripts/dashboard.py")]);
        let revive = Resource::command(node.name, "ray-dashboard", "bring back Ray's dashboard; jobs go on", script);
        let awaited =
            concat!(include_str!("../../../jobs/scripts/ray-http.sh"), include_str!("scripts/await-dashboard.sh"));
        let awaited = Resource::proof(node.name, "dashboard", Script::new(awaited)).after_own([&revive.id]);
        resources.push(revive.after_own([unit_id(UNIT)]));
        resources.extend((!fleet.cluster.ray.has_tokens()).then_some(awaited));
    }
    resources.push(
        Resource::proof(node.name, "task", proof)
            .after_own([unit_id(UNIT)])
            .after_own(ready_for_cuda().into_iter().filter(|_| node.has_cuda())),
    );
    Ok(resources)
}

/// A raylet of another release crashes the head that it reconnects to. An install stops such a raylet, so the head
/// waits for those of running workers, and for the roster, which is written once the nodes that leave are clean.
fn awaited(fleet: &Fleet, node: &Node) -> Vec<Ref> {
    if !node.is_head() {
        return vec![Ref { node: fleet.head().name, id: unit_id(UNIT) }];
    }
    let running = fleet.nodes().iter().filter(|other| other.facts.sections.value("ray", "running").is_some());
    let installs = running.map(|other| Ref { node: other.name, id: command_id(INSTALL) });
    installs.chain([Ref { node: node.name, id: file_id(Roster::PATH) }]).collect()
}

fn start_script(node: &Node, access: Access) -> String {
    let close = || {
        let call = join(["close_ray", &node.address.to_string()]);
        format!("{}\n{}\n{call}\n", closing::CERTIFY, include_str!("scripts/close.sh"))
    };
    let close = if access == Access::Certificates { close() } else { String::new() };
    let stay_out = include_str!("scripts/stay-out.sh");
    format!("{LAUNCH}\n{stay_out}\nnode='{}'\n{close}{}", node.name, include_str!("scripts/start.sh"))
}

/// Nothing here changes when nodes come and go, so a resize restarts no Ray.
fn settings(fleet: &Fleet, node: &Node) -> Result<String, Problem> {
    let (ray, head) = (&fleet.cluster.ray, fleet.head().address);
    let mut arguments: Vec<String> = match node.is_head() {
        true => ON_THE_HEAD.into_iter().map(Into::into).chain([format!("--port={PORT}")]).collect(),
        false => vec![format!("--address={head}:{PORT}")],
    };
    // With it, a Ray before 2.52 fails when its dashboard takes 20 seconds. A proof waits for that one instead.
    arguments.retain(|argument| ray.has_tokens() || argument != NEEDS_DASHBOARD);
    arguments.extend([format!("--node-ip-address={}", node.address), format!("--node-name={}", node.name)]);
    arguments.push(format!("--num-gpus={}", node.shape.gpus.len()));
    arguments.extend(node.shape.overridden.then(|| format!("--num-cpus={}", node.shape.cpus.logical)));
    // Ray would count the GPUs' memory too. It keeps up to three tenths for its objects.
    let has_gpu_memory = node.facts.gpus.is_real && node.facts.sections.value("system", "cpu_memory_kib").is_some();
    arguments.extend(has_gpu_memory.then(|| format!("--memory={}", (node.shape.memory_mib / 10 * 7) << 20)));
    arguments.extend(ON_EVERY_NODE.into_iter().map(Into::into).chain(ray.args.iter().cloned()));
    let values = json!({
        "head": (!node.is_head()).then(|| format!("{head}/{PORT}")),
        "interfaces": node.socket_interfaces().map(|name| quote(&name).into_owned()),
        "env": ray.env.iter().map(|(name, value)| format!("{name}={}", quote(value))).collect::<Vec<_>>(),
        "arguments": arguments.iter().map(|argument| join([argument])).collect::<Vec<_>>(),
    });
    render(include_str!("templates/node.sh.j2"), values)
}
