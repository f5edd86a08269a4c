//! The three daemons. They have units and ports of their own, since an image may run the distribution's already.

use serde_json::json;

use super::{READER_TOKEN, TOKEN, path, receivers};
use crate::machines::stacks::base::{service, unit_file};
use crate::machines::{File, Fleet, Node, PACKAGES, Resource, Unit, command_id, file_id, unit_id};
use crate::monitoring::{ALERTMANAGER, PROMETHEUS, USER, rules};
use crate::spec::monitoring::Settings;
use crate::template::render;
use crate::{Problem, Script, join};

const EXPORTER_PORT: u16 = 6392;
const EXPORTER: &str = "inspan-node-exporter.service";
pub(super) const FOLDERS: &str = "monitoring-folders";

/// `words` are the arguments of `start.sh`, of which the first names the daemon.
fn daemon(node: &Node, words: &[&str], inputs: Vec<File>) -> Result<Vec<Resource>, Problem> {
    let (name, start, token) = (format!("inspan-{}.service", words[0]), path("start.sh"), path("token"));
    let line = join([&[&*start], words].concat());
    let unit = unit_file(&name, render(include_str!("templates/daemon.service.j2"), json!({ "line": line }))?);
    let files: Vec<File> = inputs.into_iter().chain([unit]).collect();
    let ids = files.iter().map(|file| &file.path).chain([&start, &token]).map(|path| file_id(path));
    let unit = Resource::unit(node.name, Unit::new(&name, ids)).after_own([PACKAGES.to_owned(), command_id(FOLDERS)]);
    let files = files.iter().map(|file| Resource::file(node.name, file.clone()));
    Ok(files.chain(service(node, &name, "root", &format!("exec {line}"))).chain([unit]).collect())
}

fn exporter_address(node: &Node) -> String {
    format!("{}:{EXPORTER_PORT}", node.address)
}

pub(super) fn on_each_node(node: &Node) -> Result<Vec<Resource>, Problem> {
    let files =
        [File::program(path("start.sh"), include_str!("scripts/start.sh")), File::secret(path("token"), TOKEN, "root")];
    let mut resources = Vec::from(files.map(|file| Resource::file(node.name, file)));
    let folders = Script::new(include_str!("scripts/folders.sh"));
    resources.push(Resource::command(node.name, FOLDERS, "make the folders of the monitoring", folders));
    resources.extend(daemon(node, &["node-exporter", &exporter_address(node)], Vec::new())?);
    let proof =
        Script::new(include_str!("scripts/prove.sh")).args([&exporter_address(node), "/metrics", "node_filesystem_"]);
    resources.push(Resource::proof(node.name, "node-exporter", proof).after_own([unit_id(EXPORTER)]));
    Ok(resources)
}

pub(super) fn on_the_head(fleet: &Fleet, settings: &Settings) -> Result<Vec<Resource>, Problem> {
    let head = fleet.head();
    let targets: Vec<_> = fleet.nodes().iter().map(|node| (node.name, exporter_address(node))).collect();
    let values =
        json!({ "cluster": fleet.cluster.name, "user": USER, "alertmanager": ALERTMANAGER, "targets": targets });
    let mut configuration = vec![
        File::public(path("prometheus.yml"), render(include_str!("templates/prometheus.yml.j2"), values)?),
        File::public(path("rules.yml"), rules(settings)?),
    ];
    let has_readers = !fleet.cluster.users.is_empty();
    configuration.extend(has_readers.then(|| File::secret(path("reader-token"), READER_TOKEN, "root")));
    let mut resources = daemon(head, &["prometheus", PROMETHEUS, &settings.disk_gib.to_string()], configuration)?;

    let named: Vec<&str> = receivers(settings).map(|(secret, _)| secret.name).collect();
    let routes = render(include_str!("templates/alertmanager.yml.j2"), json!({ "receivers": named }))?;
    let addresses = receivers(settings).map(|(secret, _)| File::secret(path(secret.name), secret, "root"));
    let messages = File::public(path("messages.tmpl"), include_str!("templates/messages.tmpl"));
    let inputs = addresses.chain([File::public(path("alertmanager.yml"), routes), messages]).collect();
    resources.extend(daemon(head, &["alertmanager", ALERTMANAGER], inputs)?);

    // From the collector to Prometheus, and from a rule to Alertmanager.
    let proofs = [
        ("prometheus", [PROMETHEUS, "/api/v1/query?query=inspan_scheduler_up", "\"value\""]),
        ("alertmanager", [ALERTMANAGER, "/api/v2/alerts?filter=alertname=Heartbeat", "\"Heartbeat\""]),
    ];
    let units = ["prometheus.service", "alertmanager.service", "node-exporter.service", "collect-jobs.timer"];
    resources.extend(proofs.map(|(name, words)| {
        let proof = Resource::proof(head.name, name, Script::new(include_str!("scripts/prove.sh")).args(words));
        proof.after_own(units.map(|unit| unit_id(&format!("inspan-{unit}"))))
    }));
    Ok(resources)
}
