//! People who use a cluster with only their key and its file, and have no sudo.

use std::process::Command;

use inspan_test_support::{Background, Cluster, FILE, NO_TOOLS, Run, User, has, podman, sorted, wait_until};
use serde_json::{Value, json};

use crate::site::Site;

/// Someone at another laptop, with local state and a key of their own.
pub struct Colleague {
    pub user: User,
    login: &'static str,
    cluster: String,
}

impl Colleague {
    pub fn of(cluster: &Cluster, login: &'static str) -> Self {
        let user = User::new();
        Run::of(Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(user.path("key"))).ok();
        Self { user, login, cluster: cluster.name.clone() }
    }

    /// For the administrator's `users`. `more` is empty, or as in `, sudo: true`.
    pub fn entry(&self, more: &str) -> String {
        let key = std::fs::read_to_string(self.user.path("key.pub")).unwrap();
        format!("{{name: {}, ssh_keys: [{:?}]{more}}}", self.login, key.trim())
    }

    /// Writes her [`FILE`] for the first `machines` of the sandbox. `rest` follows its target, as in `stack: slurm`.
    pub fn receive(&self, cluster: &Cluster, machines: u32, rest: &str) {
        let theirs = cluster.user.path(&format!("state/sandboxes/{}", cluster.name));
        let config = std::fs::read_to_string(theirs.join("ssh_config")).unwrap();
        let (their_key, own_key) = (theirs.join("id_ed25519"), self.user.path("key"));
        self.user.write("ssh_config", config.replace(their_key.to_str().unwrap(), own_key.to_str().unwrap()));
        let (name, login) = (&cluster.name, self.login);
        let target = format!("{{hosts: 'root@{name}-[0-{}]', config: ssh_config, user: {login}}}", machines - 1);
        self.user.write(FILE, format!("version: 1\nname: {name}\ntarget: {{ssh: {target}}}\n{rest}\n"));
    }

    /// A command that takes the cluster first, here by its name.
    pub fn ask(&self, command: &str, rest: &[&str]) -> Run {
        self.user.inspan(&[&[command, &self.cluster], rest].concat())
    }

    #[track_caller]
    fn on(&self, node: u32, line: &str) -> String {
        self.ask("ssh", &["--node", &format!("node-{node}"), "--", line]).ok().trim_end().to_owned()
    }

    fn gpus_seen(&self, node: u32) -> String {
        self.on(node, "for gpu in /dev/nvidia?; do [ ! -r $gpu ] || echo ${gpu#/dev/nvidia}; done | xargs")
    }

    fn free_gpus(&self) -> Value {
        self.ask("status", &["--json"]).json()["gpus"]["free"].clone()
    }

    /// The quick check's findings that are neither a pass nor a warning, as `CHECK VERDICT`.
    fn doubts(&self) -> Vec<String> {
        let report = self.ask("check", &["--json"]).json();
        let results = report["results"].as_array().unwrap().iter();
        let doubts = results.filter(|finding| finding["verdict"] == "fail" || finding["verdict"] == "unknown");
        doubts.map(|finding| format!("{} {}", finding["check"], finding["verdict"]).replace('"', "")).collect()
    }
}

#[test]
#[ignore = "run by scripts/test"]
fn a_colleague_uses_a_slurm_and_cannot_harm_it() {
    let cluster = Cluster::named("mate");
    let cleo = Colleague::of(&cluster, "cleo");
    let target = "target: {sandbox: {nodes: 2, gpus: 2}}";
    cluster.define(&format!("{target}\nstack: slurm\n{NO_TOOLS}\nusers: [{}]", cleo.entry("")));
    cluster.up(&[]).exits(0);
    assert_eq!(cluster.changes(), [""; 0]);
    cleo.receive(&cluster, 2, "stack: slurm");

    cleo.ask("status", &[]).exits(2).says(&["knows no cluster"]);
    has(&cleo.user.inspan(&["status", FILE]).ok(), &["is ready", "4 of 4 GPUs free", "2 simulated"]);
    assert_eq!(cleo.ask("exec", &["--", "id -un"]).ok().matches("cleo").count(), 1);
    has(&cleo.ask("ssh-config", &[]).ok(), &["node-1\n", "User cleo"]);
    assert_eq!(cleo.on(1, "mkdir /shared/mine && ssh node-0 stat -c %U /shared/mine"), "cleo");
    cleo.on(0, "mkdir -m 777 /shared/inspan-root");
    cluster.user.inspan(&["run", &cluster.name, "--", "true"]).exits(1).says(&["belongs to another user"]);
    cleo.on(0, "rmdir /shared/inspan-root");
    assert_eq!(cleo.doubts(), ["gpu-driver unknown"]);
    assert_eq!(cleo.ask("diagnose", &[]).says(&["not read", "sudo"]).ok(), "No failure found.\n");
    her_logins_see_the_gpus_of_her_jobs(&cleo, &cluster);
    what_needs_root_is_refused(&cleo);
    let readable = "find /var/lib/inspan /etc/inspan/keys /etc/munge -type f -readable 2>/dev/null; true";
    assert_eq!(cleo.on(0, readable), "/etc/inspan/keys/cleo");

    podman(&["kill", &cluster.machine(1)]);
    let status = cleo.ask("status", &["--json"]).exits(1).json();
    assert_eq!((&status["state"], &status["gpus"]), (&json!("degraded"), &json!({ "total": 4, "free": 2 })));
}

fn her_logins_see_the_gpus_of_her_jobs(cleo: &Colleague, cluster: &Cluster) {
    let hold = "sbatch --parsable -w node-1 -c 1 --gres=gpu:1 -o /dev/null --wrap 'sleep 9999'";
    // With the first GPU taken, hers is not the one that has the number 0 inside her job.
    let (theirs, hers) = (cluster.on(0, hold), cleo.on(0, hold));
    wait_until("her login has her GPU", || cleo.gpus_seen(1) == "1");
    assert_eq!((cleo.gpus_seen(0), cleo.free_gpus()), (String::new(), json!(2)));
    assert_eq!(cluster.on(1, "nvidia-smi -L | wc -l"), "2");
    // A simulated GPU has no driver, so it can be opened only as a path.
    let keep_open =
        "sysopen my $gpu, q(/dev/nvidia1), 010000000 or die; exit if fork; close STDOUT; close STDERR; sleep";
    cleo.on(1, &format!("perl -e '{keep_open}' </dev/null"));
    assert_eq!(cleo.on(1, "pgrep -cxu cleo perl"), "1");
    cluster.on(0, &format!("scancel {theirs} {hers}"));
    wait_until("the GPUs are free", || cleo.free_gpus() == 4);
    // Slurm frees them before its epilog has run.
    wait_until("her login has lost her GPU", || {
        cleo.gpus_seen(1).is_empty() && cleo.on(1, "pgrep -cxu cleo perl; true") == "0"
    });
    let mut watch = Background::start(&mut cleo.user.command(&["status", &cluster.name, "--watch"]));
    watch.wait_for("The queue is empty");
    has(&watch.interrupt().stdout, &["is ready"]);
    assert_eq!(cleo.ask("run", &["--", "nvidia-smi -L | wc -l"]).ok(), "2\n");
}

fn what_needs_root_is_refused(cleo: &Colleague) {
    cleo.ask("down", &["--yes", "--force"]).exits(1).says(&["only serves to use it"]);
    for command in [&["up", FILE, "--yes"][..], &["down", FILE, "--yes", "--skip-unreachable"]] {
        cleo.user.inspan(command).exits(1).says(&["has no sudo", "administrator"]);
    }
    cleo.ask("drain", &["-w", "node-1", "--reason", "mine"]).exits(1).says(&["has no sudo", "administrator"]);
    cleo.ask("check", &["--deep"]).exits(1).says(&["needs sudo"]);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn a_team_has_shares_limits_and_rights_until_they_are_taken_back() {
    let site = Site::new("shares", 2);
    let cluster = &site.cluster;
    let (cleo, dan) = (Colleague::of(cluster, "cleo"), Colleague::of(cluster, "dan"));
    let rest = "stack: slurm\nmonitoring: {}";
    let define = |users: &[String], slurm: &str| {
        let users = users.join(", ");
        site.list("ann@0, ann@1", &format!("{NO_TOOLS}\n{rest}\nusers: [{users}]\nslurm: {{accounting: true{slurm}}}"));
        cluster.up(&[]).exits(0);
        assert_eq!(cluster.changes(), [""; 0]);
    };
    let shared_mode = || cluster.inside(0, "stat -c %a /shared");
    let (before, mode) = (site.inventory(1), shared_mode());
    define(&[cleo.entry(", groups: [video], max_gpus: 1"), dan.entry(", sudo: true")], ", max_gpus: 3");
    for colleague in [&cleo, &dan] {
        colleague.receive(cluster, 2, rest);
        colleague.user.inspan(&["exec", FILE, "--", "true"]).ok();
    }
    assert_eq!(cleo.on(1, "id -nG; sudo -n true 2>/dev/null || echo refused"), "cleo video\nrefused");
    assert_eq!((dan.on(1, "sudo -n id -un"), dan.gpus_seen(1)), ("root".to_owned(), "0 1".to_owned()));
    dan.ask("down", &["--yes", "--force"]).exits(1).says(&["only serves to use it"]);
    a_limit_holds_and_use_lowers_the_share(&cleo, &dan, cluster);
    cleo.ask("usage", &[]).ok();
    assert_eq!(cleo.on(0, "cd /etc/inspan/monitoring; find . -name '*token*' -readable"), "");
    let report = cleo.ask("report", &["-o", "report.tgz", "--json"]).exits(0).json();
    assert_eq!(report["missing"], json!([]));

    cluster.inside(1, "systemctl stop slurmd");
    assert_eq!((cleo.on(1, "id -un"), cluster.on(1, "id -un")), ("cleo".to_owned(), "ann".to_owned()));
    has(&cleo.ask("status", &[]).exits(1).stdout, &["slurmd.service is inactive"]);

    define(&[cleo.entry("")], ", confine_logins: false");
    assert_eq!((cleo.on(1, "id -nG"), cleo.gpus_seen(1)), ("cleo".to_owned(), "0 1".to_owned()));
    cleo.on(0, "srun -N2 --gres=gpu:2 true");
    assert_eq!(
        cluster.on(0, "sacctmgr -nP list associations account=team format=user,grptres | xargs"),
        "| ann| cleo|"
    );
    cluster.down(&[]).exits(0);
    cluster.inside(1, "rm -r /home/cleo /home/dan");
    site.is_as_before(1, &before);
    assert_eq!(shared_mode(), mode);
}

fn a_limit_holds_and_use_lowers_the_share(cleo: &Colleague, dan: &Colleague, cluster: &Cluster) {
    for (colleague, gpus) in [(cleo, "-N1"), (dan, "-N2")] {
        colleague
            .ask("ssh", &["--", &format!("sbatch {gpus} --gres=gpu:2 --wrap true")])
            .exits(1)
            .says(&["AssocGrpGRES"]);
    }
    let hold = "sbatch -c 1 --gres=gpu:1 -o /dev/null --wrap 'sleep 9999'";
    cleo.on(0, &format!("{hold}; {hold}"));
    let queue = || cluster.on(0, "squeue -h -S i -o '%T %r' | xargs");
    wait_until("her second job waits for the first", || queue() == "RUNNING None PENDING AssocGrpGRES");
    cluster.on(0, "srun -N2 -c 1 --gres=gpu:1 true");
    cleo.on(0, "scancel -u cleo");
    let used = || cluster.on(0, "sshare -anP -u cleo,dan -o user,rawusage | grep '^[a-z]' | xargs");
    wait_until("her use counts", || !used().starts_with("cleo|0 "));
    assert!(used().ends_with(" dan|0"), "{}", used());
    has(&cluster.on(0, "sprio -w"), &["FAIRSHARE"]);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn the_base_and_ray_take_colleagues_too() {
    let site = Site::new("mates", 2);
    let cluster = &site.cluster;
    let (cleo, dan) = (Colleague::of(cluster, "cleo"), Colleague::of(cluster, "dan"));
    let use_file = |rest: &str| {
        for colleague in [&cleo, &dan] {
            colleague.receive(cluster, 2, rest);
            colleague.user.inspan(&["status", FILE]).ok();
        }
    };
    // An account that was there before, and is no member yet.
    let key = std::fs::read_to_string(dan.user.path("key.pub")).unwrap();
    let add = format!("useradd -m -u 3000 -s /bin/bash dan; mkdir ~dan/.ssh; echo '{key}' >~dan/.ssh/authorized_keys");
    (0..2).for_each(|machine| drop(cluster.inside(machine, &add)));
    site.list("ann@0, ann@1", &format!("tools: {{py_spy: false}}\nmonitoring: {{}}\nusers: [{}]", cleo.entry("")));
    cluster.up(&[]).exits(0);
    use_file("monitoring: {}");
    assert_eq!(sorted(&cleo.on(1, "pdsh id -un")), ["node-0: cleo", "node-1: cleo"]);
    assert_eq!(cleo.on(0, "mpirun --hostfile /shared/hostfile id -un | xargs"), "cleo cleo cleo cleo");
    assert_eq!(cleo.ask("run", &["--nodes", "2", "--", "id -un"]).ok(), "cleo\ncleo\n");
    assert_eq!((cleo.doubts(), dan.doubts(), cleo.free_gpus()), (vec![], vec![], Value::Null));

    let job = cleo.ask("run", &["--detach", "--", "sleep 9999"]).ok();
    wait_until("her GPU time is counted", || cleo.ask("usage", &[]).stdout.contains("cleo"));
    dan.ask("usage", &[]).exits(1).says(&["those in `users`"]);
    cleo.ask("cancel", &[job.trim()]).ok();
    wait_until("it has ended", || cleo.ask("exec", &["--", "! pgrep -xu cleo sleep"]).code == 0);

    let users = format!("[{}, {{name: dan}}]", cleo.entry(", ray: true"));
    let small = "ray: {args: [--num-cpus=1, --object-store-memory=100000000]}";
    site.list("ann@0, ann@1", &format!("tools: {{py_spy: false}}\nstack: ray\n{small}\nusers: {users}"));
    cluster.up(&[]).exits(0);
    use_file("stack: ray");
    has(&dan.ask("status", &[]).ok(), &["is ready", "may not ask"]);
    assert_eq!((dan.doubts(), dan.free_gpus()), (vec!["stack unknown".to_owned()], Value::Null));
    dan.ask("run", &["--", "true"]).exits(1).says(&["may not use Ray", "`ray: true`"]);
    cleo.user.write("code/train.sh", "id -un >result");
    let job = cleo.ask("run", &["--workdir", "code", "--json", "--", "sh train.sh"]).exits(0).json();
    cleo.user.inspan(&["cp", &format!("{}:{}/result", cluster.name, job["id"].as_str().unwrap()), "result"]).ok();
    assert_eq!(std::fs::read_to_string(cleo.user.path("result")).unwrap(), "ann\n");
    wait_until("Ray has reported its GPUs", || cleo.free_gpus() == 4);
    let reserve = "import ray, time; ray.init(); group = ray.util.placement_group([{'GPU': 1}]); time.sleep(9999)";
    let job = cleo.ask("run", &["--detach", "--", "python", "-c", reserve]).ok();
    wait_until("one is taken", || cleo.free_gpus() == 3);
    cleo.ask("cancel", &[job.trim()]).ok();
    cleo.ask("drain", &["-w", "node-1", "--reason", "mine"]).exits(1).says(&["has no sudo"]);
}
