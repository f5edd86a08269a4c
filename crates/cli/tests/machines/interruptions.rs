//! `up` is stopped at seeded random points, and must then converge. `INSPAN_TEST_ROUNDS` sets how often,
//! `INSPAN_TEST_SEED` where, and `INSPAN_TEST_FAULT` keeps to one of the faults.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use inspan_test_support::{Cluster, FILE, NO_TOOLS};

use crate::site::Site;

const FAULTS: [&str; 3] = ["kill", "drop", "fill"];

#[test]
#[ignore = "run by scripts/test --all"]
fn up_converges_after_a_kill_a_dropped_connection_or_a_full_disk() {
    let site = Site::bare("cut", 2, 2);
    let cluster = &site.cluster;
    // Only a small package is installed in each round, to keep the rounds short.
    site.preinstall("root", &[0, 1], "munge, slurmd, slurmctld, slurm-client");
    (0..2).for_each(|machine| drop(cluster.inside(machine, include_str!("scripts/small-disk.sh"))));
    let before = [0, 1].map(|machine| site.inventory(machine));
    site.list("root@0, root@1", &format!("stack: slurm\n{NO_TOOLS}\npackages: {{extra: tree}}"));
    let up_lines = cluster.up(&[]).exits(0).stderr.lines().filter(|line| line.starts_with('[')).count();
    let down_lines = cluster.down(&["--delete-data"]).exits(0).stderr.lines().count();

    let setting = |name: &str, default: u64| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut dice = Dice(setting("INSPAN_TEST_SEED", 1));
    for round in 0..setting("INSPAN_TEST_ROUNDS", 3) as usize {
        let fault = std::env::var("INSPAN_TEST_FAULT").unwrap_or(FAULTS[round % FAULTS.len()].to_owned());
        let machine = dice.below(2) as u32;
        let point =
            interrupt(cluster, &["up", FILE, "--yes"], 1 + dice.below(up_lines - 2), &mut dice, |up| {
                match fault.as_str() {
                    "kill" => up.kill().unwrap(),
                    "drop" => drop(cluster.inside(machine, "pkill -KILL -x nc || true")),
                    "fill" => drop(cluster.inside(machine, "cat /dev/zero >/mnt/disk/filler 2>/dev/null || true")),
                    other => panic!("`{other}` is not one of {FAULTS:?}"),
                }
            });
        eprintln!("round {round}: {fault} after {point}");
        cluster.up(&[]).exits(0);
        assert_eq!(cluster.changes(), [""; 0]);

        let down = ["down", FILE, "--yes", "--delete-data"];
        interrupt(cluster, &down, dice.below(down_lines - 2), &mut dice, |down| down.kill().unwrap());
        cluster.user.inspan(&down).exits(0);
        (0..2).for_each(|machine| site.is_as_before(machine, &before[machine as usize]));
    }
}

/// Strikes a moment after that many lines of progress, and returns the last of them. A node may still be busy, and locked.
fn interrupt(cluster: &Cluster, args: &[&str], lines: usize, dice: &mut Dice, strike: impl Fn(&mut Child)) -> String {
    let mut child = cluster.user.command(args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let last = progress.by_ref().take(lines).last().unwrap_or_default();
    std::thread::sleep(Duration::from_millis(dice.below(60) as u64));
    strike(&mut child);
    progress.for_each(drop);
    child.wait().unwrap();
    (0..2).for_each(|machine| drop(cluster.inside(machine, "rm -f /mnt/disk/filler")));
    last
}

struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }
}
