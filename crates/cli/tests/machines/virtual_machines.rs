//! What containers cannot show: kernel NFS, cgroup v2, WireGuard, RDMA, ufw, a choice of networks and a reboot.

use inspan_test_support::{Cluster, FILE, has, needs_program, needs_root, wait_until};

use crate::faults::{check, results};
use crate::guests::{self, Guest, inside};
use crate::jobs::Jobs;
use crate::{base, built_slurm, slurm};

#[test]
#[ignore = "run by scripts/test --vm"]
fn what_needs_a_kernel_works_on_real_ones() {
    let (cluster, _guests) = booted("vm", "stack: slurm");
    slurm_runs_on_nfs_and_cgroup_v2(&cluster);
    an_outsider_cannot_mount_the_shared_folder(&cluster);
    down_leaves_the_data_and_no_listener(&cluster, ":22 ");
    a_mesh_works_behind_ufw(&cluster);
    a_rebooted_node_returns_by_itself(&cluster);
    reboot_returns_a_worker_and_the_head_that_serves_it(&cluster);
    // The head's NFS server is now its own, with the default settings, and starts its own helpers for NFSv3.
    down_leaves_the_data_and_no_listener(&cluster, ":22 |:111 |rpc.statd");
    an_outside_server_can_hold_the_shared_folder(&cluster);
}

/// Emulated soft RoCE is far below its port's rate, so a check that measures it must fail.
#[test]
#[ignore = "run by scripts/test --vm"]
fn rdma_is_checked_and_measured_over_soft_roce() {
    let settings = "shared: none\ncheck: {floors: {tcp: 0.001}, deep: {sweeps: 1}}";
    let (cluster, _guests) = booted("roce", settings);
    for guest in 0..2 {
        inside(&cluster, guest, "modprobe -a rdma_rxe ib_uverbs; rdma link add rxe0 type rxe netdev eth1").exits(0);
    }
    cluster.up(&[]).exits(0);
    let report = check(&cluster.user, &cluster.name, "--deep").exits(1).json();
    assert!(!results(&report, "rdma-ports", "pass").is_empty(), "{report:#}");
    let slow = results(&report, "rdma-bandwidth", "fail");
    assert!(slow.iter().any(|result| result["measured"].as_f64() > Some(0.0)), "{report:#}");
    eprintln!("{}", slow[0]["detail"]);
}

/// The guests have two sockets, and the first GPU is on the second.
#[test]
#[ignore = "run by scripts/test --vm"]
fn a_built_slurm_confines_jobs_on_cgroup_v2_beside_their_gpus() {
    let settings = format!("shared: none\nstack: slurm\nslurm: {{{}}}", built_slurm::source());
    let cluster = Cluster::named("confined");
    define(&cluster, "guest-0", &settings);
    // Emulated, the build would take hours.
    built_slurm::bundle(&cluster);
    let _guest = guests::boot_one(&cluster, 2);
    wait_until("the guest answers", || cluster.user.inspan(&["plan", FILE]).code == 0);
    inside(&cluster, 0, include_str!("scripts/place-gpus.sh")).exits(0);
    has(cluster.up(&[]).exits(0).json()["stack_detail"].as_str().unwrap(), &["Slurm 24.11"]);
    has(
        &cluster.on(0, "cat /etc/slurm/cgroup.conf /etc/slurm/gres.conf"),
        &["cgroup/v2", "nvidia0 Cores=1-1", "nvidia1 Cores=0-0"],
    );
    let line =
        "cat /proc/self/cgroup; nvidia-smi -L; head -c 1 /dev/nvidia1 2>&1; grep Cpus_allowed_list /proc/self/status";
    let said = cluster.on(0, &format!("srun --gres=gpu:1 --mem=200M sh -c '{line}'"));
    has(&said, &["0::/system.slice/", "slurmstepd.scope/job_"]);
    assert_eq!(said.matches("UUID").count(), 1, "{said}");
    let (has_first, on_second) = (said.contains("-000000000000)"), said.ends_with("\t1"));
    assert_eq!((said.contains("not permitted"), on_second), (has_first, has_first), "{said}");
    cluster.try_on(0, "srun --mem=50M python3 -c 'b\"x\" * (200 << 20)'").exits(1).says(&["oom_kill"]);
    assert_eq!(cluster.on(0, "srun --gres=gpu:1 -c2 nproc"), "2", "a job may still have more than its GPU's cores");
}

#[test]
#[ignore = "run by scripts/test --vm"]
fn a_released_mount_is_closed_under_a_running_job() {
    let (cluster, _guests) = booted("remount", "");
    cluster.user.released(&["up", FILE, "--yes"]).ok();
    cluster.on(0, "sudo install -m 4755 /usr/bin/id /shared/id");
    let as_whom = || cluster.on(1, "/shared/id -un");
    assert_eq!(as_whom(), "root");
    let line = "exec 3>/shared/open; echo begun; until [ -e /shared/end ]; do sleep 1; done; echo written >&3";
    let job = cluster.user.released(&["run", &cluster.name, "--detach", "-w", "node-1", "--", line]).ok();
    wait_until("the job has begun", || Jobs::on(&cluster).log(job.trim()).contains("begun"));
    cluster.up(&[]).exits(0);
    assert_eq!(as_whom(), "ann");
    cluster.on(1, "touch /shared/end");
    cluster.user.inspan(&["logs", &cluster.name, job.trim(), "-f"]).exits(0);
    assert_eq!(cluster.on(0, "cat /shared/open"), "written");
    inside(&cluster, 1, "systemctl restart shared.mount").exits(0);
    assert_eq!(as_whom(), "ann");
}

fn booted(tag: &str, settings: &str) -> (Cluster, [Guest; 2]) {
    needs_root();
    needs_program("qemu-system-x86_64");
    needs_program("mmdebstrap");
    let cluster = Cluster::without_sandbox(tag);
    let guests = guests::boot(&cluster);
    define(&cluster, "guest-[0-1]", settings);
    wait_until("both guests answer", || cluster.user.inspan(&["plan", FILE]).code == 0);
    (cluster, guests)
}

fn define(cluster: &Cluster, hosts: &str, rest: &str) {
    let target = format!("{{ssh: {{hosts: '{hosts}', config: ssh_config, accept_new_host_keys: true}}}}");
    // The released program reads this file too, so it has none of the later keys.
    cluster.define(&format!("target: {target}\ntools: {{mpi: false, pdsh: false}}\n{rest}"));
}

fn slurm_runs_on_nfs_and_cgroup_v2(cluster: &Cluster) {
    assert_eq!(cluster.up(&[]).exits(0).json()["nodes"][1]["address"], "192.168.77.11");
    base::is_on_every_node(cluster, "eth1");
    assert_eq!(cluster.on(1, "findmnt -no FSTYPE,SOURCE /shared | xargs"), "nfs4 192.168.77.10:/shared");
    has(&cluster.on(1, "findmnt -no VFS-OPTIONS /shared"), &["nosuid", "nodev"]);
    assert_eq!(cluster.on(0, "sudo exportfs | xargs"), "/shared 192.168.77.11");
    let listening = cluster.on(0, "ss -Hltn | awk '{print $4}' | grep -v ':22$' | cut -d: -f1 | sort -u");
    assert_eq!(listening, "192.168.77.10", "services belong on the private network");
    has(&cluster.on(1, "cat /etc/slurm/cgroup.conf"), &["cgroup/v2", "ConstrainDevices=yes"]);
    slurm::runs_jobs(cluster, 2);
    assert_eq!(cluster.on(0, "srun -w node-1 bash -c 'ulimit -l'"), "unlimited");
    assert!(cluster.changes().is_empty());
    define(cluster, "guest-[0-1]", "network: {wireguard: true}");
    cluster.up(&[]).exits(1).says(&["/shared would hang on node-1"]);
}

fn an_outsider_cannot_mount_the_shared_folder(cluster: &Cluster) {
    let outsider = "ip netns add out; ip link add card link eth1 netns out type macvlan
        ip -n out address add 192.168.77.99/24 dev card; ip -n out link set card up
        ip netns exec out nc -z -w 20 192.168.77.10 2049";
    inside(cluster, 1, outsider).exits(0);
    let mount = "ip netns exec out mount -t nfs4 -o retry=0 192.168.77.10:/shared /mnt";
    inside(cluster, 1, mount).exits(32).says(&["mount.nfs4: "]);
    inside(cluster, 1, "ip netns delete out").exits(0);
}

fn a_mesh_works_behind_ufw(cluster: &Cluster) {
    (0..2).for_each(|guest| drop(inside(cluster, guest, "ufw allow 22/tcp; ufw --force enable").exits(0)));
    define(cluster, "guest-[0-1]", "stack: slurm\nnetwork: {wireguard: true}");
    assert_eq!(cluster.up(&[]).exits(0).json()["nodes"][1]["address"], "10.177.0.2");
    base::is_on_every_node(cluster, "inspan0");
    assert_eq!(cluster.on(1, "findmnt -no SOURCE /shared"), "10.177.0.1:/shared");
    assert!(cluster.changes().is_empty());
}

fn a_rebooted_node_returns_by_itself(cluster: &Cluster) {
    let boot_id = || cluster.try_on(1, "cat /proc/sys/kernel/random/boot_id");
    let before = boot_id().ok();
    cluster.try_on(1, "sudo systemctl reboot");
    wait_until("node-1 has booted again", || matches!(boot_id(), run if run.code == 0 && run.stdout != before));
    wait_until("it is ready with no help", || cluster.status().code == 0);
    assert_eq!(cluster.on(0, "srun -w node-1 --gres=gpu:2 cat /shared/note"), "from-head");
}

/// Here Slurm sees a real uptime, and the NFS server starts with a grace period.
fn reboot_returns_a_worker_and_the_head_that_serves_it(cluster: &Cluster) {
    let boot_ids = || [0, 1].map(|node| cluster.on(node, "cat /proc/sys/kernel/random/boot_id"));
    let before = boot_ids();
    let run = cluster.ask("reboot", &["-w", "node-[0-1]", "--yes", "--json"]).exits(0);
    eprintln!("{}", run.stderr);
    assert_eq!(run.json()["returned"].as_array().unwrap().len(), 2);
    assert!(boot_ids().iter().all(|id| !before.contains(id)));
    assert_eq!(cluster.on(0, "srun -w node-1 --gres=gpu:2 cat /shared/note"), "from-head");
}

/// `theirs` is a pattern for the listeners that are the machines' own.
fn down_leaves_the_data_and_no_listener(cluster: &Cluster, theirs: &str) {
    // The head keeps its NFS server for what follows, since emulated dpkg is slow.
    inside(cluster, 0, "sed -i '/\"entry\":\"installing\"/d' /var/lib/inspan/journal").exits(0);
    cluster.down(&[]).exits(0);
    let line = format!(
        "set +e; ls -d /shared/note /sys/class/net/inspan0 2>/dev/null; ls -d /shared 2>/dev/null
        ss -Hltnp | grep -vE '{theirs}'; iptables -S | grep inspan; true"
    );
    assert_eq!([0, 1].map(|guest| inside(cluster, guest, &line).ok()), ["/shared/note\n/shared\n", ""]);
}

fn an_outside_server_can_hold_the_shared_folder(cluster: &Cluster) {
    let serve = "ufw disable; install -d -o ann /srv/team; echo theirs >/srv/team/data; chown 2000 /srv/team/data
        echo '/srv/team 192.168.77.11(rw,no_subtree_check)' >>/etc/exports; systemctl restart nfs-server";
    inside(cluster, 0, serve).exits(0);
    define(cluster, "guest-1", "shared: 192.168.77.10:/srv/team\nstack: slurm\nslurm: {users: [{name: cleo}]}");
    cluster.up(&[]).exits(0);
    assert_eq!(cluster.on(0, "id -u cleo; cat /shared/.inspan-user-ids"), "2001\ncleo=2001");
    assert_eq!(cluster.on(0, "cat /shared/data; echo mine >/shared/result"), "theirs");
    cluster.down(&[]).exits(0);
    assert_eq!(inside(cluster, 0, "ls /srv/team").ok(), "data\nresult\n");
}
