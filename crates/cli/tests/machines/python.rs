//! `run --requirements`, with the real uv, on nodes that reach an index only through this machine.

use std::process::Command;

use inspan_test_support::{Background, Cluster, FILE, NO_TOOLS, Run, User, has, podman, sorted, wait_until};

use crate::existing_slurm::Guest;
use crate::jobs::Jobs;
use crate::site::Site;

const ONLY_PYTHON: &str = "tools: {mpi: false, pdsh: false, py_spy: false}";
const PASSWORD: &str = "open-sesame";
const BUILDING: &str = "Building the environment";

/// It keeps its files in a user's folder.
struct Index<'a> {
    user: &'a User,
    _server: Background,
}

impl<'a> Index<'a> {
    fn serve(user: &'a User) -> Self {
        let mut command = Command::new("python3");
        command.args(["-c", include_str!("scripts/package_index.py"), PASSWORD]).current_dir(user.path(""));
        let mut server = Background::start(&mut command);
        server.wait_for("serving");
        Self { user, _server: server }
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.user.path(name)).unwrap_or_default()
    }

    fn url(&self, password: &str) -> String {
        format!("http://ann:{password}@127.0.0.1:{}/simple", self.file("port"))
    }

    /// Writes a file of requirements that uses the index, and returns the flag for it.
    fn require(&self, name: &str, lines: &str) -> String {
        self.user.write(name, format!("--index-url {}\n{lines}\n", self.url(PASSWORD)));
        format!("--requirements {name}")
    }
}

#[test]
#[ignore = "run by scripts/test"]
fn an_environment_is_built_once_through_this_machine() {
    let cluster = Cluster::named("python");
    cluster.define(&format!("target: {{sandbox: {{nodes: 2, gpus: 0}}}}\n{ONLY_PYTHON}"));
    cluster.up(&[]).exits(0);
    let (jobs, index) = (Jobs::on(&cluster), Index::serve(&cluster.user));
    let plain = jobs.run("", &["python -c 'print(6 * 7)' && uv run --offline python -c 'print(6 * 8)'"]).ok();
    assert_eq!(sorted(&plain), ["42", "42", "48", "48"]);

    requirements_work_as_people_save_them(&jobs, &index);
    what_cannot_be_resolved_queues_nothing(&cluster, &index);
    a_killed_build_gives_way_and_two_jobs_build_once(&cluster, &index);
    a_project_gets_its_locked_versions(&cluster, &index);
}

fn requirements_work_as_people_save_them(jobs: &Jobs, index: &Index) {
    let text = format!("\u{feff}-i {}\r\n-r more\\base.txt\r\n-f wheels\r\ncart\r\n", index.url("${INDEX_PASSWORD}"));
    jobs.user.write("windows.txt", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    jobs.user.write("more/base.txt", "\u{feff}-c pins.txt\r\nyoke  # brings oxen\r\nforged\r\n");
    jobs.user.write("more/pins.txt", "oxen<2");
    let line = "echo $(yoke) $(oxen) $(cart) $(python -c 'import forged; print(forged.VERSION)')";
    let run = || Run::of(jobs.command("--nodes 2 --requirements windows.txt", &[line]).env("INDEX_PASSWORD", PASSWORD));
    let first = run().says(&[BUILDING, "Reaching 127.0.0.1 through this machine"]);
    assert_eq!(first.ok(), "yoke 1 oxen 1 cart 1 1\n".repeat(2));
    let again = run().exits(0);
    assert!(!again.stderr.contains(BUILDING) && again.stdout.starts_with("yoke 1 oxen 1"), "{again:?}");

    jobs.user.write("more/pins.txt", "oxen<3");
    has(&run().ok(), &["oxen 2"]);
}

/// What the folder of environments holds, without uv's cache and the locks.
fn stored(cluster: &Cluster) -> String {
    cluster.inside(0, "ls -A /shared/inspan-*/*/environments | grep -v -e '^.lock' -e '^.cache'")
}

fn what_cannot_be_resolved_queues_nothing(cluster: &Cluster, index: &Index) {
    let jobs = Jobs::on(cluster);
    let before = (stored(cluster), jobs.all().len());
    let refused = |lines: &str| jobs.run(&index.require("bad.txt", lines), &["true"]).exits(2);
    refused("oxen>=9").says(&["No solution found", "oxen>=9", "bad.txt"]);
    refused(&format!("oxen==2 \\\n  --hash=sha256:{}", index.file("oxen.sha256"))).says(&["Hash mismatch"]);
    let garbled = refused(&format!("oxen @ {} and more", index.url(PASSWORD)));
    cluster.user.write("bad.txt", format!("-i {}\nunheard", index.url("wrong-password")));
    let denied = jobs.run("--requirements bad.txt", &["true"]).exits(2).says(&["401", "credentials"]);
    assert!(!garbled.stderr.contains(PASSWORD) && !denied.stderr.contains("wrong-password"), "{garbled:?}{denied:?}");
    assert_eq!((stored(cluster), jobs.all().len()), before);
}

fn a_killed_build_gives_way_and_two_jobs_build_once(cluster: &Cluster, index: &Index) {
    let (jobs, flag) = (Jobs::on(cluster), index.require("held.txt", "held"));
    let before = stored(cluster).lines().count();
    let start = || Background::start(&mut jobs.command(&format!("--nodes 1 {flag}"), &["held"]));
    let killed = start();
    wait_until("uv waits for the wheel", || index.file("downloads").contains("held"));
    let arguments = cluster.inside(0, "cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' '");
    assert!(arguments.contains("uv pip install") && !arguments.contains(PASSWORD), "{arguments}");

    let mut waiting = [start(), start()];
    waiting.iter_mut().for_each(|run| run.wait_for("Waiting for another job"));
    drop(killed);
    wait_until("another has taken over", || index.file("downloads").matches("held").count() > 1);
    cluster.user.write("gate", "");
    let runs = waiting.map(|run| run.finish().exits(0));
    assert!(runs.iter().all(|run| run.stdout == "held 1\n"), "{runs:?}");
    assert_eq!(runs.iter().filter(|run| run.stderr.contains("Installed 1 package")).count(), 1, "{runs:?}");
    assert_eq!(stored(cluster).lines().count(), before + 1, "{}", stored(cluster));
    assert_eq!(cluster.inside(0, &format!("grep -rl {PASSWORD} /shared /tmp /root || true")), "");
}

fn a_project_gets_its_locked_versions(cluster: &Cluster, index: &Index) {
    let (jobs, user) = (Jobs::on(cluster), &cluster.user);
    let define = |needs: &str| {
        let project = format!("name = 'lab'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = [{needs}]");
        user.write("lab/pyproject.toml", format!("[project]\n{project}\n{}", index.file("build-system.toml")));
    };
    user.write("lab/backend.py", index.file("backend.py"));
    user.write("lab/src/lab.py", "import oxen\nprint('lab has oxen', oxen.VERSION)");
    let run = |flags: &str| {
        let mut command = jobs.command(&format!("--nodes 1 --workdir lab {flags}"), &["uv run python -c 'import lab'"]);
        Run::of(command.env("UV_DEFAULT_INDEX", index.url(PASSWORD)))
    };
    let project = "--requirements lab/pyproject.toml";
    define("'oxen'");
    assert_eq!(run(project).says(&["has no uv.lock"]).ok(), "lab has oxen 2\n");

    podman(&["cp", &format!("{}:/opt/inspan/uv/uv", cluster.machine(0)), user.path("uv").to_str().unwrap()]);
    let mut lock = Command::new(user.path("uv"));
    lock.args(["lock", "--no-cache", "--upgrade-package", "oxen==1"]).current_dir(user.path("lab"));
    Run::of(lock.env("UV_DEFAULT_INDEX", index.url(PASSWORD))).exits(0);
    assert_eq!(run(project).ok(), "lab has oxen 1\n");
    define("'oxen', 'yoke'");
    run(project).exits(2).says(&["`uv lock --project lab`"]);

    user.write("lab/requirements.txt", "-e .\noxen==2");
    user.write("lab/src/lab.py", "print('edited')");
    assert_eq!(run("--requirements lab/requirements.txt").ok(), "edited\n");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn a_vendors_own_stay_and_down_leaves_nothing() {
    let site = Site::new("vendor", 2);
    let cluster = &site.cluster;
    cluster.inside(1, "mkdir -p /opt/vendor; echo 'PATH=$PATH:/opt/vendor' >/etc/profile.d/vendor.sh");
    cluster.inside(1, "for own in /opt/vendor/python /usr/local/bin/uv; do echo 'echo own' >$own; chmod +x $own; done");
    let before = [0, 1].map(|machine| site.inventory(machine));
    site.list("ann@0, ann@1", &format!("{ONLY_PYTHON}\nshared: none"));
    cluster.user.inspan(&["bundle", FILE, "-o", "all.tar", "--os", "debian-12", "--arch", "x86_64"]).ok();
    cluster.up(&["--bundle", "all.tar"]).exits(0);
    assert!(cluster.changes().is_empty());
    let versions = |machine| cluster.inside(machine, "su -l bob -c 'python --version; uv --version; uvx --version'");
    has(&versions(0), &["Python 3.", "uv 0."]);
    assert!(versions(1).starts_with("own\nown\n"));

    let (jobs, index) = (Jobs::on(cluster), Index::serve(&cluster.user));
    let flag = index.require("requirements.txt", "yoke");
    assert_eq!(jobs.run(&flag, &["yoke"]).says(&["Copying the environment"]).ok(), "yoke 1\nyoke 1\n");
    assert!(!jobs.run(&flag, &["yoke"]).exits(0).stderr.contains("the environment"));
    cluster.inside(1, "rm -r /home/ann/inspan");
    assert_eq!(jobs.run(&flag, &["yoke"]).ok(), "yoke 1\nyoke 1\n");
    wait_until("both copies are pruned", || {
        cluster.ask("prune", &["--older-than", "1s", "--delete-data"]).ok();
        (0..2).all(|machine| cluster.inside(machine, "ls /home/ann/inspan/*/environments").is_empty())
    });

    (0..2).for_each(|machine| drop(cluster.inside(machine, "rm -r /home/ann/inspan")));
    cluster.down(&[]).exits(0);
    (0..2).for_each(|machine| site.is_as_before(machine, &before[machine as usize]));
}

/// `jobs` has Ray on two nodes.
fn every_part_of_a_ray_job_has_the_packages(jobs: &Jobs, flag: &str) {
    jobs.user.write("code/imports.py", include_str!("scripts/ray_imports.py"));
    let said = jobs.run(&format!("{flag} --workdir code"), &["python", "imports.py"]).ok();
    let seen = |line: &&str| line.ends_with(": yoke 1, oxen 2, ray 2.59.0");
    let parts: Vec<_> = said.lines().filter(seen).filter_map(|line| line.split(':').next()).collect();
    assert_eq!(parts, ["driver", "task", "actor", "task", "actor"], "{said}");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn ray_and_slurm_take_the_same_flag_also_from_a_guest() {
    let cluster = Cluster::named("stacks");
    let define = |nodes: u32, rest: &str| {
        let common = format!("{NO_TOOLS}\npackages: {{extra: python3}}");
        cluster.define(&format!("target: {{sandbox: {{nodes: {nodes}, gpus: 2}}}}\n{common}\n{rest}"));
        cluster.up(&[]).exits(0);
    };
    let (jobs, index) = (Jobs::on(&cluster), Index::serve(&cluster.user));
    let flag = index.require("requirements.txt", "yoke");
    define(2, "stack: ray\nshared: none");
    every_part_of_a_ray_job_has_the_packages(&jobs, &flag);
    jobs.run(&index.require("old.txt", "ray<2.50"), &["true"]).exits(2).says(&["allow ray==2.59.0"]);

    cluster.inside(0, "cp -a /opt/inspan/ray /opt/kept");
    define(3, "stack: slurm");
    let ours = jobs.run(&format!("--nodes 2 {flag}"), &["yoke >/dev/null && echo $VIRTUAL_ENV"]).ok();
    assert_eq!(ours.lines().count(), 2);
    cluster.inside(
        0,
        "mv /opt/kept /shared/ray; sed -i '1s|/opt/inspan|/shared|' /shared/ray/bin/ray; chmod 1777 /shared",
    );
    a_guest_builds_her_own(&cluster, ours.lines().next().unwrap());
}

fn a_guest_builds_her_own(site: &Cluster, roots: &str) {
    let guest = Guest::of(site);
    let (jobs, index) = (guest.jobs(FILE), Index::serve(&guest.user));
    let flag = index.require("requirements.txt", "yoke");
    guest.define("nodes: 2", "");
    assert_eq!(jobs.run(&flag, &["uv run yoke"]).ok(), "yoke 1\nyoke 1\n");
    has(&jobs.run("--nodes 1", &[&format!("touch {roots}/bin/planted")]).exits(1).stdout, &["Permission denied"]);
    site.inside(0, "install -d -m 777 /shared/planted /shared/planted/environments");
    guest.define("folder: /shared/planted", "");
    jobs.run(&flag, &["true"]).exits(1).says(&["/shared/planted belongs to another user"]);

    guest.define("nodes: 2", "stack: ray");
    jobs.run(&flag, &["true"]).exits(2).says(&["add ray[default]"]);
    guest.define("nodes: 2", "stack: ray\nray: {container: /shared/image}");
    jobs.run(&flag, &["true"]).exits(2).says(&["Ray's container"]);
    guest.define("nodes: 2", "stack: ray\nray: {setup: 'PATH=/shared/ray/bin:$PATH'}");
    every_part_of_a_ray_job_has_the_packages(&jobs, &flag);
    guest.inspan("up cluster.yaml --yes").exits(0);
    every_part_of_a_ray_job_has_the_packages(&guest.jobs("borrowed"), &flag);
    guest.inspan("down borrowed --yes").exits(0);
}
