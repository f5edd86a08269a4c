//! A blueprint as files for people and GitOps tools. No secret's value is in any of them.

use serde_json::json;

use super::{blueprint, images, monitoring};
use crate::kubernetes::{Shapes, USUAL_GPUS};
use crate::objects::{Item, Manifest, Object, Release, SecretEntry, SecretSource, is_path, text, to_yaml};
use crate::spec::kubernetes::Settings;
use crate::spec::{Cluster, Target};
use crate::template::render;
use crate::{Problem, join, quote};

const RULE_NOTE: &str =
    "# Prometheus was not asked which labels it selects rules by. `monitoring.rule_labels` sets them.\n";

/// Pairs of a path and a text. `locate` turns a path in the cluster file into one that works from anywhere.
pub fn files(
    cluster: &Cluster,
    settings: &Settings,
    locate: &dyn Fn(&str) -> String,
) -> Result<Vec<(String, String)>, Problem> {
    let blueprint = blueprint::desired_objects(cluster, settings, &Shapes::assumed().under(settings));
    let (mut files, mut lines) = (Vec::<(String, String)>::new(), Vec::new());
    let note = assumptions(settings);
    let last = blueprint.items.len().saturating_sub(1);
    for (position, item) in blueprint.items.iter().enumerate() {
        let note = if position == last && !blueprint.groups.is_empty() { note.as_str() } else { "" };
        match item {
            Item::Object(object @ Object { secret: Some(secret), .. }) => {
                lines.push(secret_line(object, secret, locate))
            }
            // Helm makes those.
            Item::Object(object) if object.part_of.is_some() && object.reference().kind.is("Namespace") => {}
            Item::Object(object) => {
                let reference = object.reference();
                let path = path_of(position, object);
                lines.push(apply_line(&path));
                if reference.kind.is("DaemonSet") {
                    let name = format!("daemonset/{}", reference.name);
                    lines.push(join(["kubectl", "rollout", "status", "--namespace", &reference.namespace, &name]));
                }
                files.push((path, format!("{note}{}", to_yaml(&object.body))));
            }
            Item::Release(release) => {
                let path = format!("{}.values.yaml", release.chart.name);
                let arguments = join(release.arguments(locate));
                lines.push(format!("helm {arguments} \"${{forced[@]}}\" --wait --values {}", quote(&path)));
                files.push((path, format!("# For {}.\n{note}{}", release.description(), to_yaml(&release.values))));
            }
            Item::Manifest(manifest) => lines.push(manifest_line(manifest, locate)),
        }
    }
    let mut for_operator = Vec::new();
    for (index, object) in monitoring::objects(cluster, settings, &Default::default())?.iter().enumerate() {
        let path = path_of(blueprint.items.len() + index, object);
        let note = if object.reference().kind == monitoring::rule_kind() { RULE_NOTE } else { "" };
        for_operator.push(apply_line(&path));
        files.push((path, format!("{note}{}", to_yaml(&object.body))));
    }
    let has_charts = blueprint.items.iter().any(|item| matches!(item, Item::Release(_)));
    let script = json!({ "lines": lines, "for_operator": for_operator, "forced": has_charts.then(|| Release::FORCED.join(" ")), "follows_gcloud": matches!(cluster.target, Target::Gke(_)) });
    files.push(("install.sh".to_owned(), render(include_str!("templates/install.sh.j2"), script)?));
    let recipes = images::recipes(cluster)?;
    files.extend(recipes.into_iter().map(|recipe| (format!("Dockerfile.{}", recipe.role), recipe.dockerfile)));
    Ok(files)
}

fn path_of(position: usize, object: &Object) -> String {
    let reference = object.reference();
    format!("{:02}-{}-{}.yaml", position + 1, reference.kind.kind.to_lowercase(), reference.name)
}

fn apply_line(path: &str) -> String {
    join(["kubectl", "apply", "--server-side", "--field-manager", "inspan", "-f", path])
}

fn assumptions(settings: &Settings) -> String {
    let gpus =
        format!("# No node was asked, so each is taken to have {USUAL_GPUS} GPUs. `gpus_per_node` says otherwise.\n");
    let rest = "# No node was asked, so workers request only the `cpus` and `memory` that the cluster file states.\n";
    let is_sized = settings.cpu.is_some() && settings.memory.is_some();
    format!("{}{}", if settings.gpus.is_none() { &gpus } else { "" }, if is_sized { "" } else { rest })
}

fn manifest_line(manifest: &Manifest, locate: &dyn Fn(&str) -> String) -> String {
    let read = match is_path(&manifest.location) {
        true => format!("<{} sed -e ''", quote(&locate(&manifest.location))),
        false => format!("curl -fsSL {} |\n    sed -e ''", quote(&manifest.location)),
    };
    let edits: String =
        manifest.edits.iter().map(|(old, new)| format!(" -e {}", quote(&format!("s|{old}|{new}|")))).collect();
    format!("{read}{edits} |\n    kubectl apply --server-side --field-manager inspan -f -")
}

/// Only the shell's own commands see the value, so it is in no process's arguments.
fn secret_line(object: &Object, secret: &SecretEntry, locate: &dyn Fn(&str) -> String) -> String {
    let value = match &secret.source {
        SecretSource::Env(name) => format!("secret=${{{name}:?is needed for a Secret}}"),
        SecretSource::File(path) => format!("secret=$(<{})", quote(&locate(path))),
        SecretSource::Random => {
            let (reference, field) = (object.reference(), format!("jsonpath={{.data.{}}}", secret.key));
            let get = ["kubectl", "get", "secret", &reference.name, "--namespace", &reference.namespace, "-o", &field];
            let random = "$(od -An -N32 -tx1 /dev/urandom | tr -d ' \\n')";
            format!("secret=$({} --ignore-not-found | base64 -d)\nsecret=${{secret:-{random}}}", join(get))
        }
    };
    let content = match &secret.login {
        None => "printf %s \"$secret\"".to_owned(),
        Some((server, user)) => format!(
            "printf '{{\"auths\":{{%s:{{\"auth\":\"%s\"}}}}}}' {} \"$(printf %s:%s {} \"$secret\" | base64 | tr -d '\\n')\"",
            quote(&json!(server).to_string()),
            escaped(user),
        ),
    };
    let (reference, kind) = (object.reference(), Some(text(&object.body["type"])).filter(|kind| !kind.is_empty()));
    let create = ["kubectl", "create", "secret", "generic", &reference.name, "--namespace", &reference.namespace];
    let flags =
        format!("--type {} --from-file={}=/dev/stdin --dry-run=client -o yaml", kind.unwrap_or("Opaque"), secret.key);
    let create = join(create);
    format!("{value}\n{content} |\n    {create} {flags} |\n    kubectl apply --server-side --field-manager inspan -f -")
}

/// In double quotes, where `$oauthtoken` does not look like a variable that was meant to expand.
fn escaped(word: &str) -> String {
    let inside: String =
        word.chars().flat_map(|c| "$`\"\\".contains(c).then_some('\\').into_iter().chain([c])).collect();
    format!("\"{inside}\"")
}
