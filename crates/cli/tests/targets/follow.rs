//! `logs -f` gives up when it is turned away, and waits for a server that is only down.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::request::Parts;
use inspan_core::spec::StackName;
use inspan_test_support::{Background, wait_until};
use libtest_mimic::Trial;
use serde_json::json;

use crate::world::{JOB, Load, World};
use crate::{existing_slurm, kubernetes, trial};

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![trial("follow::ray_outlives_a_503", ray_outlives_a_503)];
    for status in [500, 503] {
        trials.push(trial(format!("follow::kubernetes_outlives_a_{status}"), move || kubernetes_outlives(status)));
    }
    for status in [401, 403] {
        trials.extend([
            trial(format!("follow::kubernetes_ends_at_a_{status}"), move || kubernetes_ends_at(status)),
            trial(format!("follow::ray_ends_at_a_{status}_for_the_job"), move || ray_ends_at(status, JOB)),
            trial(format!("follow::ray_ends_at_a_{status}_for_the_log"), move || ray_ends_at(status, "/logs")),
        ]);
    }
    trials
}

fn following(world: &World) -> Background {
    let mut logs = Background::start(&mut world.user.command(&["logs", "demo", JOB, "-f"]));
    logs.wait_for("first line");
    logs
}

#[track_caller]
fn is_denied(mut logs: Background) {
    logs.wait_for("code: ");
    let run = logs.finish().exits(1).says(&["code: denied"]);
    assert!(!run.stderr.contains("trying again"), "{run:?}");
}

fn kubernetes_ends_at(status: u16) {
    let world = kubernetes::up(kubernetes::EXISTING, StackName::None, Load::Busy);
    let logs = following(&world);
    world.api.fail("*", "/", status);
    is_denied(logs);
}

/// While the flag is set, the dashboard gives `status` for the requests that end with `path`.
fn ray_with_fault(status: u16, path: &'static str) -> (World, Arc<AtomicBool>) {
    let is_failing = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_failing);
    let refusal =
        move |head: &Parts| (flag.load(Ordering::SeqCst) && head.uri.path().ends_with(path)).then_some(status);
    (existing_slurm::with_ray(Load::Busy, refusal), is_failing)
}

fn ray_ends_at(status: u16, path: &'static str) {
    let (world, is_failing) = ray_with_fault(status, path);
    let logs = following(&world);
    is_failing.store(true, Ordering::SeqCst);
    is_denied(logs);
}

fn ray_outlives_a_503() {
    let (world, is_failing) = ray_with_fault(503, "");
    let mut logs = following(&world);
    is_failing.store(true, Ordering::SeqCst);
    logs.wait_for("; trying again");
    is_failing.store(false, Ordering::SeqCst);
    logs.wait_for("Following again");
}

/// The Kubernetes client asks again after a 503 by itself, and leaves a 500 to inspan.
fn kubernetes_outlives(status: u16) {
    let world = kubernetes::up(kubernetes::EXISTING, StackName::None, Load::Busy);
    let logs = following(&world);
    world.api.fail("GET", "/jobs", status);
    wait_until("it has asked again", || world.api.refused() > 1);
    kubernetes::put_job(&world.api, json!({ "conditions": [{ "type": "Complete", "status": "True" }] }));
    world.api.heal();
    assert_eq!(logs.finish().ok(), "first line\n");
}
