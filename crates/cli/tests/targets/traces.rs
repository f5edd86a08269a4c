//! `-v` and `-vv` show what ran and for how long, and never a secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::spec::StackName;
use inspan_test_support::{Run, has};
use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::world::{FILE, Load, STATE, World, file};
use crate::{existing_slurm, kubernetes, machines, trial};

const PASSWORD: &str = "the-password-of-sudo";
const VALUE: &str = "the-value-of-a-variable";

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("traces::ssh_is_shown_and_the_steps_on_a_node", ssh_is_shown_and_the_steps_on_a_node),
        trial("traces::helm_and_gcloud_are_shown", helm_and_gcloud_are_shown),
        trial(
            "traces::a_failed_download_is_masked_wherever_it_is_kept",
            a_failed_download_is_masked_wherever_it_is_kept,
        ),
    ];
    for flag in ["-v", "-vv"] {
        trials.extend([
            trial(format!("traces::no_password_or_key_under{flag}"), move || no_password_or_key(flag)),
            trial(format!("traces::no_variable_or_token_under{flag}"), move || no_variable_or_token(flag)),
        ]);
    }
    trials
}

/// What each line of that level says, if it ends with a duration.
fn timed<'a>(run: &'a Run, level: &str) -> Vec<&'a str> {
    let what = |line: &'a str| {
        let (what, rest) = line.split_once(&format!(" {level} "))?.1.rsplit_once(" (")?;
        rest.split_once(" s")?.0.parse::<f64>().ok().map(|_| what)
    };
    run.stderr.lines().filter_map(what).collect()
}

#[track_caller]
fn is_quiet(run: &Run) {
    assert!(![" INFO ", " DEBUG "].iter().any(|level| run.stderr.contains(level)), "{run:?}");
}

#[track_caller]
fn hides(run: &Run, secret: &str) {
    let shown = format!("{}{}", run.stdout, run.stderr);
    // Wherever it starts in an encoded text, one of these is part of that.
    let encoded = (0..3).map(|skip| BASE64_STANDARD.encode(&secret[skip..][..15]));
    for form in encoded.chain([secret.to_owned()]) {
        assert!(!shown.contains(&form), "`{form}` is in:\n{shown}");
    }
}

fn a_failed_download_is_masked_wherever_it_is_kept() {
    let mirror = format!("kubernetes: {{mirror: /absent/token={PASSWORD}}}\n");
    let world = World::new(&(file(machines::SSH, StackName::Kubernetes) + &mirror));
    world.user.write("hosts/bare", "");
    let run = world.inspan(&format!("up {FILE} --yes --json")).exits(1);
    for text in [run.stdout, world.read(&format!("{STATE}/history.jsonl"))] {
        assert!(text.contains("No such file") && !text.contains(PASSWORD), "{text}");
    }
}

fn ssh_is_shown_and_the_steps_on_a_node() {
    let world = World::new(&file(machines::SSH, StackName::None));
    let run = world.inspan(&format!("up {FILE} --yes -vv")).exits(0);
    let on_worker: Vec<&str> = timed(&run, "DEBUG").into_iter().filter(|what| what.starts_with("demo-1: ")).collect();
    has(&on_worker.concat(), &["probe", "enrol", "claim_file"]);
    is_quiet(&world.inspan(&format!("up {FILE} --yes")).exits(0));

    world.take("hosts/log");
    let run = world.inspan("down demo --yes -v").exits(0);
    let shown: Vec<&str> = timed(&run, "INFO").into_iter().filter(|what| what.starts_with("ssh ")).collect();
    assert_eq!(shown.len(), world.read("hosts/log").matches("login 1").count(), "{run:?}");
    has(&shown.concat(), &["-- demo-0 ", "-- demo-1 "]);
    assert!(!run.stderr.contains(" DEBUG "), "{run:?}");
}

fn helm_and_gcloud_are_shown() {
    for (target, program) in [(kubernetes::EXISTING, "helm "), (kubernetes::GKE, "gcloud ")] {
        let world = kubernetes::up(target, StackName::Slurm, Load::Idle);
        let run = world.inspan("down demo --yes -v").exits(0);
        // Up to the first flag: a value with a space is shown by its length.
        let words = |line: &str| Some(line[line.find(program)?..].split(" --").next()?.to_owned());
        let mut ran: Vec<String> = world.read("fakes/ran").lines().filter_map(words).collect();
        let mut shown: Vec<String> = timed(&run, "INFO").into_iter().filter_map(words).collect();
        ran.sort();
        shown.sort();
        assert!(!ran.is_empty() && shown == ran, "{ran:?}\n{}", run.stderr);
        hides(&run, kubernetes::TOKEN);
        is_quiet(&kubernetes::up(target, StackName::Slurm, Load::Idle).inspan("down demo --yes").exits(0));
    }
}

fn no_password_or_key(flag: &str) {
    let mut world = World::new(&file("ssh: {hosts: 'demo-[0-1]', sudo_password: {env: OWN}}", StackName::Slurm));
    world.user.env.push(("OWN", PASSWORD.into()));
    // The first makes the keys, and the second reads them from the head.
    let runs = [(); 2].map(|()| world.inspan(&format!("up {FILE} --yes {flag}")).exits(0));
    let head: Value = serde_json::from_str(&world.read("hosts/demo-0")).unwrap();
    let stored = head["files"].as_object().unwrap().iter().filter(|(path, _)| path.contains("/inspan/secrets/"));
    let keys: Vec<&str> = stored.map(|(_, file)| file["text"].as_str().unwrap()).collect();
    assert!(keys.len() >= 2, "the head has a key for SSH and one for MUNGE");
    for run in &runs {
        has(&timed(run, "INFO").concat(), &["-- demo-1 "]);
        keys.iter().flat_map(|key| key.lines()).filter(|line| line.len() > 20).for_each(|line| hides(run, line));
        hides(run, PASSWORD);
    }
}

fn no_variable_or_token(flag: &str) {
    let world = World::new(&file(existing_slurm::TARGET, StackName::None));
    let run = world.inspan(&format!("run {FILE} {flag} --detach --env KEY={VALUE} -- true")).exits(0);
    has(&world.read("fakes/job-environment"), &[VALUE]);
    assert!(!timed(&run, "INFO").is_empty(), "{run:?}");
    hides(&run, VALUE);

    let run = existing_slurm::with_ray(Load::Idle, |_| None).inspan(&format!("down demo --yes {flag}")).exits(0);
    hides(&run, existing_slurm::RAY_TOKEN);
    let run = kubernetes::up(kubernetes::GKE, StackName::Ray, Load::Idle).inspan(&format!("down demo --yes {flag}"));
    hides(&run.exits(0), kubernetes::TOKEN);

    let world = kubernetes::up(kubernetes::EXISTING, StackName::None, Load::Idle);
    let has_gpus = json!({ "nvidia.com/gpu": "2", "cpu": "8", "memory": "32Gi" });
    let status = json!({ "allocatable": has_gpus, "conditions": [{ "type": "Ready", "status": "True" }] });
    world.api.put(json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "gpu-0" }, "status": status }));
    let run = world.inspan(&format!("run demo {flag} --detach --nodes 1 --image a/b:1 --env KEY={VALUE} -- true"));
    let run = run.exits(0);
    assert_eq!(world.api.all("Secret")[0]["data"]["KEY"], BASE64_STANDARD.encode(VALUE));
    hides(&run, VALUE);
    hides(&run, kubernetes::TOKEN);
}
