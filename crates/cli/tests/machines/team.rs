//! A Slurm that a team uses, through its second month: nodes come, go and restart, and the operator changes.

use std::process::Command;

use inspan_test_support::{Cluster, FILE, NO_TOOLS, Run, User, has, podman, wait_until};

use crate::leaks::{ProcessWatch, secrets_stayed_hidden};
use crate::site::Site;

#[test]
#[ignore = "run by scripts/test --all"]
fn a_teams_slurm_changes_without_a_rebuild() {
    let site = Site::bare("team", 3, 2);
    let cluster = &site.cluster;
    let key = cluster.user.path("key");
    Run::of(Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(&key)).exits(0);
    let public = std::fs::read_to_string(key.with_extension("pub")).unwrap();
    let team = format!(
        "{NO_TOOLS}\nstack: slurm\nslurm:
  users: [{{name: cleo, ssh_keys: [{public:?}]}}]
  shared_homes: true
  accounting: true
  partitions: {{short: {{nodes: node-0, max_time: '10:00'}}}}
  topology: {{racks: {{left: node-0}}}}"
    );
    cluster.inside(1, "useradd -u 2000 earlier");
    let before = site.inventory(1);

    site.list("root@0, root@1", &team);
    let watch = ProcessWatch::start();
    let (plan, up) = (cluster.user.inspan(&["plan", FILE]), cluster.up(&[]).exits(0));
    secrets_stayed_hidden(cluster, &[0, 1], &format!("{plan:?}{up:?}{}", watch.finish()));
    services_listen_on_the_private_network(&site);
    a_member_logs_in_and_is_accounted_for(&site);

    let job =
        cluster.on(0, "sbatch --parsable -w node-1 -o /dev/null --wrap 'until [ -e /shared/end ]; do sleep 1; done'");
    wait_until("the job runs", || state(cluster, &job) == "RUNNING 0");
    another_operator_adds_a_node_and_keeps_the_keys(&site, &team);
    assert_eq!(state(cluster, &job), "RUNNING 0");
    a_node_that_leaves_is_drained_first(&site, &team);
    site.is_as_before(1, &before);
    one_dead_worker_stops_no_other(&site, &team);
    everything_returns_after_a_reboot(cluster);
    a_worker_whose_record_cannot_be_read_is_left_alone(cluster);

    cluster.inside(0, "echo '10.9.9.9 theirs' >>/etc/hosts");
    cluster.down(&[]).exits(0);
    let left =
        "grep -e theirs -e node- /etc/hosts; cat /shared/home/cleo/mine; ls -d /var/lib/mysql/inspan_slurm; ! id cleo";
    assert_eq!(cluster.inside(0, left), "10.9.9.9 theirs\ncleo\n/var/lib/mysql/inspan_slurm");
}

fn state(cluster: &Cluster, job: &str) -> String {
    cluster.on(0, &format!("squeue -h -j {job} -O State,RestartCnt | xargs"))
}

fn services_listen_on_the_private_network(site: &Site) {
    let listeners = site.cluster.inside(0, "ss -Hltun | awk '$5 !~ /:22$/ { print $5 }'");
    has(&listeners, &[":6819"]);
    let private = |own: &&str| own.starts_with("127.") || own.starts_with(&format!("{}:", site.address(0)));
    let others: Vec<&str> = listeners.lines().filter(|own| !private(own)).collect();
    assert_eq!(others, [""; 0]);
}

fn a_member_logs_in_and_is_accounted_for(site: &Site) {
    let cluster = &site.cluster;
    let as_cleo = |machine: u32, line: &str| {
        let mut ssh = Command::new("ssh");
        ssh.args(["-nF", &site.config, "-l", "cleo", "-i"]).arg(cluster.user.path("key"));
        Run::of(ssh.args([&cluster.machine(machine), line])).ok()
    };
    assert_eq!(as_cleo(0, "srun -N2 --gres=gpu:2 -J counted sh -c 'id -u; id -un >mine'"), "2001\n2001\n");
    assert_eq!(as_cleo(1, "cat mine; pwd"), "cleo\n/shared/home/cleo\n");
    let history = || cluster.on(0, "sacct -anPX --name counted -o User,State,AllocTRES");
    wait_until("the job is in the history", || history().starts_with("cleo|COMPLETED|"));
    has(&history(), &["gres/gpu=4"]);
    assert_eq!(cluster.on(0, "sinfo -h -p short -o '%N %l'"), "node-0 10:00");
    has(&cluster.on(0, "scontrol show topology"), &["SwitchName=left Level=0 LinkSpeed=1 Nodes=node-0"]);
}

fn another_operator_adds_a_node_and_keeps_the_keys(site: &Site, team: &str) {
    let cluster = &site.cluster;
    let keys = |machine| cluster.inside(machine, "cat /etc/munge/munge.key /etc/inspan/keys/root | sha256sum");
    let before = keys(0);
    site.list("root@0, root@1, root@2", team);
    User::new().inspan(&["up", cluster.user.path(FILE).to_str().unwrap(), "--yes"]).exits(0);
    assert_eq!([keys(0), keys(2)], [before.clone(), before]);
    assert_eq!(cluster.on(0, "srun -w node-2 id -u cleo"), "2001");
}

fn a_node_that_leaves_is_drained_first(site: &Site, team: &str) {
    let cluster = &site.cluster;
    site.list("root@0, root@2", team);
    cluster.up(&[]).exits(2).says(&["node-1 was only drained", "--force"]);
    assert_eq!(cluster.on(0, "sinfo -h -n node-1 -p gpu -o %T"), "draining");
    cluster.on(0, "touch /shared/end");
    wait_until("its job has ended", || cluster.on(0, "squeue -h").is_empty());
    cluster.up(&[]).exits(0);
}

fn one_dead_worker_stops_no_other(site: &Site, team: &str) {
    let cluster = &site.cluster;
    podman(&["kill", &cluster.machine(2)]);
    site.list("root@0, root@2", &format!("{team}\n  conf: {{KillWait: 7}}"));
    let status = cluster.up(&[]).exits(1).says(&["node-2 is skipped"]).json();
    assert_eq!((&status["state"], &status["nodes"][0]["state"]), (&"degraded".into(), &"ready".into()));
    has(&cluster.on(0, "scontrol show config | grep KillWait; sinfo -h -p gpu -o %n"), &["7 sec", "node-2"]);
    podman(&["start", &cluster.machine(2)]);
    wait_until("it answers", || cluster.try_on(2, "true").code == 0);
    cluster.up(&[]).exits(0);
    assert!(cluster.changes().is_empty());
}

fn everything_returns_after_a_reboot(cluster: &Cluster) {
    let machines = [0, 2].map(|machine| cluster.machine(machine));
    podman(&["stop", "--time=120", &machines[0], &machines[1]]);
    machines.iter().rev().for_each(|machine| drop(podman(&["start", machine])));
    wait_until("it is ready with no help", || cluster.status().code == 0);
    cluster.on(0, "srun -N2 --gres=gpu:2 true");
    wait_until("the history is back", || cluster.try_on(0, "sacct -anPX --name counted -o User").stdout == "cleo\n");
}

fn a_worker_whose_record_cannot_be_read_is_left_alone(cluster: &Cluster) {
    let journal = "/var/lib/inspan/journal";
    cluster.inside(2, &format!("cp {journal} /root/journal; sed -i '1s/\"format\":1/\"format\":99/' {journal}"));
    cluster.up(&[]).exits(1).says(&["node-2 is skipped", "from a newer inspan"]);
    cluster.inside(2, &format!("cp /root/journal {journal}; printf '\\nnonsense' >>{journal}"));
    cluster.up(&[]).exits(1).says(&["is damaged"]);
    cluster.down(&[]).exits(1).says(&["is damaged"]);
    cluster.inside(2, &format!("mv /root/journal {journal}"));
}
