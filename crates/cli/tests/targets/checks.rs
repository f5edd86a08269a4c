//! A check gives its nodes the time that they need, and speaks only for those that it saw.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use inspan_core::health::Round;
use inspan_core::spec::StackName;
use inspan_core::{Event, Script};
use inspan_engine::{Definition, Reporter};
use inspan_test_support::{Run, has, wait_until};
use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::world::{FILE, Load, STATE, World, file};
use crate::{existing_slurm, machines, trial};

/// Makes this program use the engine itself, which needs a process with the user's variables.
pub const AS_OPERATOR: &str = "INSPAN_TEST_AS_OPERATOR";
/// How many hosts may log in at once behind a bastion.
const TURNS: usize = 8;

pub fn trials() -> Vec<Trial> {
    vec![
        trial("checks::a_rounds_limit_starts_with_the_nodes_turn", a_rounds_limit_starts_with_the_nodes_turn),
        trial(
            "checks::an_allocation_outlasts_the_longest_dcgm_run_and_a_burn_in",
            an_allocation_outlasts_the_longest_dcgm_run_and_a_burn_in,
        ),
        trial("checks::a_check_of_some_nodes_says_so_and_hides_no_other", a_check_of_some_nodes_hides_no_other),
        trial("checks::a_mark_belongs_to_one_machine_of_one_cluster", a_mark_belongs_to_one_machine_of_one_cluster),
    ]
}

/// The simulated hosts run no probe, so each fails, and together they blame the cluster.
fn a_check_of_some_nodes_hides_no_other() {
    let world = machines::up(machines::SSH, StackName::None, Load::Idle);
    let kept = |name: &str| serde_json::from_str::<Value>(&world.read(&format!("{STATE}/check-{name}.json"))).unwrap();
    let partial = || {
        kept("partial")["checks"].as_array().unwrap().iter().map(|own| own["report"]["only"].clone()).collect::<Value>()
    };
    has(&world.inspan("check demo").stdout, &["Verdict: fail\n"]);
    for node in ["node-1", "node-0", "node-0"] {
        let verdict = format!("Verdict: fail, for {node} only");
        has(&world.inspan(&format!("check demo -w {node} --report out.html")).stdout, &[&verdict]);
        has(&world.read("out.html"), &[&verdict]);
    }
    assert_eq!(kept("quick")["report"]["results"][0]["nodes"], json!(["node-0", "node-1"]));
    assert_eq!(partial(), json!([["node-0"], ["node-1"]]));
    has(&world.inspan("check demo -w node-[0-1]").stdout, &["Verdict: fail\n"]);
    assert_eq!(partial(), json!([]));

    let is_kept_after = |lines: &[&str]| {
        lines.iter().for_each(|line| drop(world.inspan(&format!("{line} {FILE} --yes")).ok()));
        world.user.path(&format!("{STATE}/check-quick.json")).exists()
    };
    assert_eq!([is_kept_after(&["up"]), is_kept_after(&["down", "up"])], [true, false]);
}

fn a_mark_belongs_to_one_machine_of_one_cluster() {
    let world = machines::up(machines::SSH, StackName::None, Load::Idle);
    let worker = || world.inspan("status demo --json").exits(0).json()["nodes"][1].clone();
    let up_with = |hosts: &str| {
        world.user.write(FILE, file(&format!("ssh: {{hosts: '{hosts}'}}"), StackName::None));
        world.inspan(&format!("up {FILE} --yes")).ok()
    };
    let fail = || world.inspan(&format!("check {FILE} -w node-1")).exits(1);
    fail();
    assert_eq!(worker()["failed_checks"][0]["check"], "probe");
    has(&up_with("demo-[0-1]"), &["ready, failed a check\n", "node-1 failed `probe` "]);

    up_with("demo-0");
    up_with("demo-[0,2]");
    assert_eq!((&worker()["name"], &worker()["failed_checks"]), (&json!("node-1"), &json!([])));

    fail();
    world.inspan("down demo --yes").ok();
    up_with("demo-[0,2]");
    assert_eq!(worker()["failed_checks"], json!([]));

    world.user.write(&format!("{STATE}/check-failed.json"), "{");
    assert_eq!(worker()["state"], "ready");
    fail().says(&["warning", "check-failed.json"]);
}

fn an_allocation_outlasts_the_longest_dcgm_run_and_a_burn_in() {
    outlasts("check: {deep: {dcgm_level: 4}}\n", "--deep");
    outlasts("", "--burn-in 4h30m");
}

fn outlasts(settings: &str, flags: &str) {
    let world = World::new(&(file(existing_slurm::TARGET, StackName::None) + settings));
    world.inspan(&format!("check {FILE} {flags}")).exits(1).says(&["salloc: error"]);
    let ran = world.read("fakes/ran");
    // Slurm may grant any limit between the two.
    for flag in [" --time=", " --time-min="] {
        let minutes: u32 = ran.split_once(flag).unwrap().1.split(' ').next().unwrap().parse().unwrap();
        assert!(minutes > 270, "{ran}");
    }
}

fn a_rounds_limit_starts_with_the_nodes_turn() {
    let world = World::new(&file(&format!("ssh: {{hosts: 'demo-[0-{TURNS}]'}}"), StackName::None));
    world.inspan(&format!("up {FILE} --yes")).ok();
    let mut operator = Command::new(std::env::current_exe().unwrap());
    operator.envs(world.user.command(&[]).get_envs().map(|(name, value)| (name, value.unwrap())));
    let said = Run::of(operator.env(AS_OPERATOR, "yes")).ok();
    assert_eq!(said, "it did not answer within 3 seconds\n".repeat(TURNS) + "it answered\n");
}

struct Silent;

impl Reporter for Silent {
    fn report(&self, _: Event) {}
}

/// The limit is 3 s, and all nodes answer at 4.5 s. The last got its turn at 2.25 s, so it alone is in time.
pub fn run_a_round_by_a_paused_clock() {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let definition = Definition::find("demo").unwrap();
        let inspection = definition.backend().inspect(&Default::default(), &Silent).await.unwrap();
        let hosts = PathBuf::from(std::env::var_os("SIMULATED_HOSTS").unwrap());
        let gate = File::create(hosts.join("gate")).unwrap();
        gate.lock().unwrap();
        std::fs::write(hosts.join("log"), "").unwrap();

        tokio::time::pause();
        // While a blocking task lives, the clock moves only by hand.
        let (_until_the_end, ended) = std::sync::mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || ended.recv());
        let clock = async {
            for logins in [TURNS, TURNS + 1] {
                let log = hosts.join("log");
                let have_come = move || std::fs::read_to_string(&log).unwrap().matches("login 1").count() >= logins;
                tokio::task::spawn_blocking(|| wait_until("the nodes have logged in", have_come)).await.unwrap();
                tokio::time::advance(Duration::from_millis(2250)).await;
            }
            // It returns once the timers that are due have fired.
            tokio::time::sleep_until(tokio::time::Instant::now() - Duration::from_millis(10)).await;
            gate.unlock().unwrap();
        };
        let nodes = inspection.cluster().nodes.into_iter().map(|node| node.name).collect();
        let round = Round { title: String::new(), nodes, script: Script::new("true"), limit: Duration::from_secs(3) };
        let (outputs, ()) = tokio::join!(biased; inspection.run(&round), clock);
        outputs.values().for_each(|output| println!("{}", output.as_ref().err().map_or("it answered", |why| why)));
    });
}
