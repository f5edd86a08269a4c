//! What comes back from a job: its folder through `cp` and `sync`, and its port through `tunnel`.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use inspan_test_support::{Background, Cluster, FILE, NO_TOOLS, Run, has, needs_program, podman, wait_until};
use serde_json::json;

use crate::colleague::Colleague;
use crate::existing_slurm::Guest;
use crate::jobs::Jobs;
use crate::ray_sub::{self, DESCRIBE, SETUP, seen};

fn up(cluster: &Cluster, nodes: u32, rest: &str) {
    let tools = NO_TOOLS.replace(", rsync: false", "");
    cluster.define(&format!("target: {{sandbox: {{nodes: {nodes}, gpus: 2}}}}\n{tools}\n{rest}"));
    cluster.up(&[]).exits(0);
}

#[test]
#[ignore = "run by scripts/test"]
fn results_and_ports_come_back_from_our_slurm_and_from_anothers() {
    needs_program("rsync");
    let cluster = Cluster::named("results");
    let cleo = Colleague::of(&cluster, "cleo");
    up(&cluster, 3, &format!("stack: slurm\nusers: [{}]", cleo.entry(", uid: 4000")));
    cleo.receive(&cluster, 3, "stack: slurm");
    let jobs = Jobs { user: &cleo.user, name: FILE };
    let id = results_come_back(&jobs, "");
    the_home_folder_comes_first(&jobs, &id);
    a_port_is_reached(&jobs, "-w node-1", "127.0.0.1", &cluster.machine(1));
    a_job_that_waits_says_so(&jobs);

    let guest = guest_of(&cluster);
    guest.define("nodes: 1", "");
    results_come_back(&guest.jobs(FILE), "");
    a_port_is_reached(&guest.jobs(FILE), "-w node-2", "127.0.0.1", &cluster.machine(2));
    a_task_of_an_array_is_reached(&guest.jobs(FILE));
}

#[test]
#[ignore = "run by scripts/test --all"]
fn they_come_back_from_the_base_and_from_ray_and_our_slurm_takes_ray_sub() {
    needs_program("rsync");
    let cluster = Cluster::named("stacks");
    let jobs = Jobs::on(&cluster);
    up(&cluster, 2, "stack: none");
    results_come_back(&jobs, "--nodes 1");
    a_port_is_reached(&jobs, "-w node-1", &cluster.inside(1, "hostname -I"), &cluster.machine(1));

    let python = "packages: {extra: python3}";
    up(&cluster, 1, &format!("stack: ray\n{python}"));
    results_come_back(&jobs, "");
    a_port_is_reached(&jobs, "", "127.0.0.1", &cluster.machine(0));

    cluster.inside(0, include_str!("scripts/share-ray.sh"));
    up(&cluster, 3, &format!("stack: slurm\n{python}\nenv: {{HF_HOME: /shared/hf}}"));
    the_rendered_script_runs(&cluster);

    let guest = guest_of(&cluster);
    guest.define("sbatch: [--nodelist=node-1]", &format!("stack: ray\nray: {{setup: '{SETUP}'}}"));
    guest.inspan("up cluster.yaml --yes").exits(0);
    results_come_back(&guest.jobs("borrowed"), "");
    a_port_is_reached(&guest.jobs("borrowed"), "", "127.0.0.1", &cluster.machine(1));
}

/// Who has no sudo, may log in only to the head, and may forward no port there.
fn guest_of(cluster: &Cluster) -> Guest<'_> {
    cluster.inside(0, "chmod 1777 /shared && echo 'AllowTcpForwarding no' >/etc/ssh/sshd_config.d/00-closed.conf");
    let guest = Guest::of(cluster);
    (1..3).for_each(|machine| drop(cluster.inside(machine, "rm -r /home/guest/.ssh")));
    guest
}

/// `NAME:` goes before the source or the destination that begins with a colon.
fn transfer(jobs: &Jobs, word: &str, source: &str, destination: &str) -> Run {
    let named = |path: &str| if path.starts_with(':') { format!("{}{path}", jobs.name) } else { path.to_owned() };
    jobs.user.inspan(&[word, &named(source), &named(destination)])
}

fn read(jobs: &Jobs, path: &str) -> String {
    fs::read_to_string(jobs.user.path(path)).unwrap()
}

/// Returns the job's id.
fn results_come_back(jobs: &Jobs, flags: &str) -> String {
    let files = [("train", "12345"), (".inspanignore", "notes\n"), ("notes", "mine"), ("py/pyvenv.cfg", "home = /")];
    files.into_iter().for_each(|(name, text)| jobs.user.write(&format!("code/{name}"), text));
    let run = jobs.run(&format!("--json --workdir code {flags}"), &["mkdir out && ls >'out/last one'"]).exits(0);
    let run = run.says(&["Shipping 2 files (11 B) from code, without 1 virtual environment (py)"]);
    let id = run.json()["id"].as_str().unwrap().to_owned();

    let folder = format!("got-{id}");
    fs::create_dir(jobs.user.path(&folder)).unwrap();
    transfer(jobs, "cp", &format!(":{id}/out/last one"), &folder).ok();
    transfer(jobs, "cp", &format!(":{id}"), &folder).ok();
    transfer(jobs, "cp", &format!(":{id}/."), &format!("{folder}/all")).ok();
    transfer(jobs, "sync", &format!(":{id}/out"), &format!("{folder}/synced")).ok();
    for path in ["last one", &format!("{id}/out/last one"), "all/out/last one", "synced/last one"] {
        assert_eq!(read(jobs, &format!("{folder}/{path}")), "out\ntrain\n", "{path}");
    }
    transfer(jobs, "sync", "code/notes", &format!(":{id}/out")).ok();
    assert_eq!(
        transfer(jobs, "sync", &format!(":{id}/out"), &format!("{folder}/synced")).ok(),
        "Updated 1 file (4 B)\n"
    );
    transfer(jobs, "cp", &format!(":{id}/absent"), ".").exits(1).says(&["/absent: No such file"]);
    transfer(jobs, "cp", ":9999/out", ".").exits(2).says(&["no job `9999`, and no 9999/out in the home folder"]);
    id
}

fn the_home_folder_comes_first(jobs: &Jobs, id: &str) {
    jobs.user.write("own/train", "at home");
    transfer(jobs, "cp", "own", &format!(":{id}")).ok();
    transfer(jobs, "cp", &format!(":{id}/train"), "first").ok();
    transfer(jobs, "cp", &format!(":{id}/out/notes"), "second").ok();
    assert_eq!([read(jobs, "first"), read(jobs, "second")], ["at home", "mine"]);
}

fn tunnel(jobs: &Jobs, id: &str, flags: &str) -> std::process::Command {
    jobs.user.command(&[&["tunnel", jobs.name, "--job", id][..], &flags.split(' ').collect::<Vec<_>>()].concat())
}

fn a_job_that_waits_says_so(jobs: &Jobs) {
    let id = jobs.detach("--sbatch=--hold", "true");
    Run::of(&mut tunnel(jobs, &id, "--port 8888 --local-port 0")).exits(1).says(&["still waits", "JobHeldUser"]);
    jobs.user.inspan(&["cancel", jobs.name, &id]).ok();
}

fn a_task_of_an_array_is_reached(jobs: &Jobs) {
    let line = "touch task-$SLURM_ARRAY_TASK_ID; perl echo.pl 127.0.0.1:700$SLURM_ARRAY_TASK_ID";
    let array = jobs.detach("--workdir server --array 1-2", line);
    let task = format!("{array}_1");
    wait_until("the task serves", || jobs.log(&task).contains("serving"));
    Background::start(&mut tunnel(jobs, &task, "--port 7001 --local-port 0")).wait_for("leads to the cluster");
    transfer(jobs, "cp", &format!(":{task}/task-1"), ".").ok();
    jobs.user.inspan(&["cancel", jobs.name, &array]).ok();
}

fn a_port_is_reached(jobs: &Jobs, flags: &str, address: &str, machine: &str) {
    jobs.user.write("server/echo.pl", include_str!("scripts/echo.pl"));
    let id = jobs.detach(&format!("--workdir server {flags}"), &format!("perl echo.pl {address}:8888"));
    wait_until("the job serves", || jobs.log(&id).contains("serving"));
    let refused = |flags: &str| Run::of(&mut tunnel(jobs, &id, flags));
    refused("--port 8889 --local-port 0").exits(1).says(&["nothing listens on port 8889 of node-"]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    refused(&format!("--port {}", taken.local_addr().unwrap().port())).exits(1).says(&["in use", "--local-port"]);

    let open = || {
        let mut open = Background::start(&mut tunnel(jobs, &id, "--port 8888 --local-port 0"));
        open.wait_for("leads to the cluster");
        open
    };
    let has_relay = || podman(&["exec", machine, "ps", "-eo", "args"]).lines().any(|line| line.contains("perl -e "));
    let first = open();
    assert!(has_relay());
    first.interrupt().exits(0);
    wait_until("nothing of the tunnel is left on the node", || !has_relay());

    let open = open();
    let url = open.so_far().stdout;
    let connect = || {
        let (mut server, mut name) =
            (BufReader::new(TcpStream::connect(&url.trim()["http://".len()..]).unwrap()), String::new());
        server.read_line(&mut name).unwrap();
        assert_eq!(name.trim(), machine, "{:?}", open.so_far());
        server
    };
    // More than the ten sessions of one login.
    let mut connections: Vec<_> = (0..14).map(|_| connect()).collect();
    // One that nobody reads holds up no other.
    let mut unread = connections.pop().unwrap().into_inner();
    unread.set_nonblocking(true).unwrap();
    while unread.write(&[0; 1 << 16]).is_ok() {}
    for (server, length) in connections.into_iter().zip([6 << 20, 0].into_iter().chain(std::iter::repeat(3000))) {
        echoes(server, length);
    }
    drop(unread);
    echoes(connect(), 1);

    jobs.user.inspan(&["cancel", jobs.name, &id]).ok();
    open.finish().exits(0).says(&[&format!("job {id} is over")]);
    refused("--port 8888 --local-port 0").exits(2).says(&["is over (cancelled)"]);
}

fn echoes(mut server: BufReader<TcpStream>, length: usize) {
    let (mut sent, mut back, mut to_server) = (vec![0; length], Vec::new(), server.get_ref().try_clone().unwrap());
    fs::File::open("/dev/urandom").unwrap().read_exact(&mut sent).unwrap();
    std::thread::scope(|threads| {
        threads.spawn(|| to_server.write_all(&sent).and_then(|()| to_server.shutdown(Shutdown::Write)).unwrap());
        server.read_to_end(&mut back).unwrap();
    });
    assert!(sent == back, "{} of {length} bytes came back", back.len());
}

fn the_rendered_script_runs(cluster: &Cluster) {
    assert_eq!(cluster.user.inspan(&["render", FILE, "-o", "rendered"]).ok(), "rendered/ray.sub\n");
    cluster.user.inspan(&["sync", "rendered", &format!("{}:/shared/own", cluster.name)]).ok();
    ray_sub::put(cluster, "/shared/describe.py", include_str!("scripts/describe.py"));
    let line = format!(
        "cd /shared/own && SETUP_COMMAND='{SETUP}' COMMAND='{DESCRIBE}' sbatch --parsable --wait --nodes=2 ray.sub"
    );
    let ran = cluster.try_on(0, &line);
    let logs = cluster.inside(0, "cd /shared/own/*-logs && cat ENDED ray-driver.log");
    has(&logs, &["the command ended with status 0"]);
    ran.ok();
    assert_eq!(
        (&seen(&logs)["resources"]["GPU"], &seen(&logs)["driver"]["HF_HOME"]),
        (&json!(4.0), &json!("/shared/hf"))
    );
}
