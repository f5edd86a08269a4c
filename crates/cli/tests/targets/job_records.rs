//! A job keeps its id, its place in the list and the way it ended. The stand-in for Slurm gives every job the id 41.

use std::time::{Duration, UNIX_EPOCH};

use inspan_core::spec::StackName;
use inspan_test_support::has;
use libtest_mimic::Trial;
use serde_json::Value;

use crate::world::{FILE, World, file};
use crate::{existing_slurm, trial};

const JOBS: &str = "inspan/demo/jobs";
const NOON: u64 = 1_798_185_600;

pub fn trials() -> Vec<Trial> {
    vec![
        trial("job_records::an_id_that_slurm_gives_again_stays_with_its_first_job", an_id_stays_with_its_first_job),
        trial("job_records::jobs_are_listed_by_age_and_diagnosed_by_their_end", jobs_are_in_order),
        trial("job_records::an_ending_outlives_slurms_memory", an_ending_outlives_slurms_memory),
    ]
}

fn world() -> World {
    let world = World::new(&file(existing_slurm::TARGET, StackName::None));
    world.inspan(&format!("up {FILE} --yes")).ok();
    world
}

/// A job's folder with only what format 1 has. The times are seconds after noon.
fn record(world: &World, id: u32, [submitted, ended]: [u64; 2], files: &[(&str, &str)]) -> String {
    let token = format!("job-{id:010x}");
    let (about, id) = (format!("1|slurm|{}|train\n", (NOON + submitted) * 1000), id.to_string());
    for (name, text) in [("about", &*about), ("id", &*format!("{id}\n"))].iter().chain(files) {
        let path = format!("{JOBS}/{token}/{name}");
        world.user.write(&path, text);
        let time = UNIX_EPOCH + Duration::from_secs(NOON + ended);
        std::fs::File::open(world.user.path(&path)).unwrap().set_modified(time).unwrap();
    }
    std::os::unix::fs::symlink(&token, world.user.path(&format!("{JOBS}/{id}"))).unwrap();
    token
}

fn listed(world: &World, keys: &[&str]) -> Vec<String> {
    let jobs = world.inspan("jobs demo --json").exits(0).json();
    let word = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let line = |job: &Value| keys.iter().map(|key| word(&job[key])).collect::<Vec<_>>().join(" ");
    jobs["jobs"].as_array().unwrap().iter().map(line).collect()
}

fn an_id_stays_with_its_first_job() {
    let world = world();
    let old = record(&world, 41, [0, 5], &[("log", "old\n"), ("exit", "0\n"), ("work/checkpoint", "mine")]);
    let new = world.inspan("run demo --detach -- true").ok().trim().to_owned();
    world.user.write(&format!("{JOBS}/{new}/log"), "new\n");
    assert_eq!(world.read(&format!("{JOBS}/41/work/checkpoint")), "mine");
    assert_eq!(listed(&world, &["id", "state"]), ["41 succeeded".to_owned(), format!("{new} running")]);
    assert_eq!(["41", &new].map(|id| world.inspan(&format!("logs demo {id}")).ok()), ["old\n", "new\n"]);
    world.take("fakes/changes");
    world.inspan("cancel demo 41").ok();
    assert_eq!(world.take("fakes/changes"), [""; 0]);
    world.inspan(&format!("cancel demo {new}")).ok();
    assert_eq!(world.take("fakes/changes"), ["scancel 41"]);

    // One from plain sbatch has no other name.
    world.user.write(
        "fakes/queue",
        format!("41|RUNNING|0|1:00|{}|N/A|1|ann|1|gpu-0|cpu=1|N/A|N/A|None|/home|/home/a.sh|other\n", NOON * 2),
    );
    assert_eq!(listed(&world, &["id"]), [&*old, &new, "41"]);
    assert_eq!(["41", &old].map(|id| world.inspan(&format!("logs demo {id}")).ok()), ["", "old\n"]);
}

fn jobs_are_in_order() {
    let world = world();
    let oom = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n";
    record(&world, 7, [0, 900], &[("log", oom), ("exit", "1\n")]);
    record(&world, 10, [20, 30], &[("log", ""), ("exit", "0\n")]);
    let plain = |id: &str, at: u64| {
        format!("{id}|COMPLETED|0|0:00|{}|{}|1|ann|1|gpu-0|cpu=1|N/A|N/A|None|/|/a.sh|a\n", NOON + at, NOON + at + 1)
    };
    world.user.write(
        "fakes/queue",
        [("11", 20), ("9_10", 20), ("9_2", 20), ("8", 10)].map(|(id, at)| plain(id, at)).concat(),
    );
    assert_eq!(listed(&world, &["id"]), ["7", "8", "9_2", "9_10", "10", "11"]);
    assert_eq!(listed(&world, &["submitted", "ended"])[0], format!("{NOON} {}", NOON + 900));
    has(&world.inspan("diagnose demo").exits(1).stdout, &["job 7", "CUDA out of memory"]);
}

fn an_ending_outlives_slurms_memory() {
    let world = world();
    let cases = [
        ("ending", "", Some("143"), "cancelled null "),
        ("ending", " DUE to SIGNAL Terminated", Some("0"), "cancelled null "),
        ("slurm.out", "", None, "cancelled null "),
        ("ending", " DUE TO TIME LIMIT", Some("143"), "failed 143 it reached its time limit"),
        ("slurm.out", " DUE TO PREEMPTION", Some("143"), "failed 143 it was preempted"),
        ("slurm.out", " DUE TO PREEMPTION", Some("0"), "succeeded 0 "),
    ];
    for (id, (name, why, code, _)) in (1..).zip(cases) {
        let said = format!("slurmstepd: error: *** JOB {id} ON gpu-0 CANCELLED AT 2026-12-25T08:00:00{why} ***\n");
        let files: Vec<_> = [(name, &*said), ("log", "")].into_iter().chain(code.map(|code| ("exit", code))).collect();
        record(&world, id, [id.into(), 60], &files);
    }
    // It never began, and it signalled itself.
    record(&world, 7, [7, 60], &[]);
    record(&world, 8, [8, 60], &[("log", ""), ("exit", "143\n")]);
    let expected: Vec<&str> = cases.iter().map(|case| case.3).chain(["cancelled null ", "failed 143 "]).collect();
    assert_eq!(listed(&world, &["state", "exit_code", "detail"]), expected);
}
