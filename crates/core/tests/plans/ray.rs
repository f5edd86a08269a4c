//! What closes Ray on machines, and the order in which a change of release takes them.

use inspan_core::NodeName;
use inspan_core::machines::{Content, Kind, stacks};

use super::convergence::wish;
use super::{VM, first_plan, fleet, has};

const GUARD: &str = "command:ray-guard";
const UNIT: &str = "unit:inspan-ray.service";

fn ray(settings: &str) -> String {
    format!("stack: ray\nray: {{{settings}}}")
}

fn text(settings: &str, path: &str) -> String {
    let file = wish(1, &ray(settings)).resources.into_iter().find(|own| own.id == format!("file:{path}"));
    let Kind::File(file) = file.unwrap().kind else { unreachable!() };
    let Content::Text(text) = file.content else { unreachable!() };
    text.to_string()
}

fn is_guarded(facts: &str, settings: &str) -> bool {
    stacks::desired(&fleet(&[facts], &ray(settings)).unwrap()).unwrap().iter().any(|own| own.id == GUARD)
}

#[test]
fn a_release_with_no_token_is_closed_unless_the_file_opens_it() {
    for version in ["2.44.1", "2.49.2", "2.51.1"] {
        let settings = format!("version: {version}");
        has(&text(&settings, "/etc/inspan/ray/client.env"), &["RAY_USE_TLS=1\n", "INSPAN_RAY_GUARD=1\n"]);
        has(&text(&settings, "/etc/inspan/ray/start.sh"), &["\nclose_ray "]);
        assert!(is_guarded(VM, &settings));
    }
    let open = "version: 2.49.2, auth: false";
    assert!(!text(open, "/etc/inspan/ray/client.env").contains("TLS") && !is_guarded(VM, open));
    has(&fleet(&[VM], &ray(open)).unwrap().warnings().concat(), &["`ray.auth` is false"]);
}

#[test]
fn metrics_are_guarded_where_no_nftables_rule_can_be_and_nothing_restarts_for_it() {
    let able = VM.replace("systemd=yes\n", "systemd=yes\nnet_admin=yes\n");
    assert!(!is_guarded(&able, ""));
    assert!(is_guarded(&able.replace("systemd=yes\n", ""), ""));
    let unit = wish(1, &ray("")).resources.into_iter().find(|own| own.id == UNIT).unwrap();
    assert!(matches!(unit.kind, Kind::Unit(unit) if !unit.inputs.iter().any(|input| input == GUARD)));
}

#[test]
fn the_head_starts_only_once_no_raylet_of_the_old_release_can_reach_it() {
    let running = format!("{VM}\n@@ ray\nrunning=raylet\n");
    // Under another stack, preflight does not ask whose Ray that is.
    let mut three = fleet(&[&running, &running, VM], "stack: none").unwrap();
    three.cluster = fleet(&[VM; 3], &ray("version: 2.49.2")).unwrap().cluster;
    let plan = first_plan(&three);
    let head = plan.steps.iter().find(|step| step.node == NodeName::HEAD && step.resource == UNIT).unwrap();
    let awaited: String =
        head.needs.iter().map(|need| format!("{} {}\n", plan.steps[*need].node, plan.steps[*need].resource)).collect();
    has(&awaited, &["node-1 command:ray-environment", "node-0 file:/var/lib/inspan/roster.json"]);
    assert!(!awaited.contains("node-2"), "a new node's failure would hold up the head: {awaited}");
}
