//! Containers with no systemd, mounts or extra rights, at a site where nothing reaches the internet.

use std::net::TcpListener;

use inspan_test_support::{Cluster, FILE, NO_TOOLS, Run, has, podman, wait_until};

use crate::jobs::Jobs;
use crate::old_ray::knock;
use crate::site::Site;

#[test]
#[ignore = "run by scripts/test --all"]
fn containers_run_slurm_and_then_ray_from_a_bundle() {
    let site = Site::bare("rented", 1, 2);
    let cluster = &site.cluster;
    rent_containers(cluster);
    // Many images have no iproute2.
    cluster.inside(2, "rm -f /usr/bin/ip /usr/sbin/ip /usr/bin/ss");
    let before = site.inventory(2);
    let define = |stack: &str| site.list("root@1, root@2", &format!("stack: {stack}\n{NO_TOOLS}"));
    define("kubernetes");
    cluster.up(&[]).exits(1).says(&["is a container with no systemd"]);

    define("ray");
    cluster.user.inspan(&["bundle", FILE, "-o", "ray.tar"]).exits(2).says(&["--os"]);
    cluster.user.inspan(&["bundle", FILE, "-o", "ray.tar", "--os", "debian-12"]).exits(0);
    define("slurm");
    unfit_bundles_are_refused(&site);
    site.is_as_before(2, &before);

    cluster.up(&[]).exits(0).says(&["run no systemd", "there will be no /shared"]);
    cluster.inside(2, "pkill -KILL -x munged; pkill -KILL -x slurmd");
    wait_until("they run again", || cluster.status().code == 0);
    assert_eq!(cluster.on(0, "srun -N2 --gres=gpu:2 printenv CUDA_VISIBLE_DEVICES"), "0,1\n0,1");

    define("ray");
    has(&sealed_up(cluster, "ray.tar").ok(), &["2 nodes alive, 4 GPUs"]);
    cluster.inside(1, "! command -v slurmctld");
    assert!(cluster.changes().is_empty());
    // No nftables rule can cover them here.
    wait_until("Ray serves its metrics", || knock(cluster, 2, 1).contains_key(&6386));
    let verdicts = knock(cluster, 2, 1);
    assert!(verdicts.range(6386..=6388).all(|(_, verdict)| verdict == "wants-token"), "{verdicts:?}");
    let raylet = || cluster.inside(2, "pgrep -x -r S,R raylet || true");
    let first = raylet();
    cluster.inside(2, "pkill -KILL -x raylet");
    wait_until("another raylet runs", || ![&*first, ""].contains(&&*raylet()) && cluster.status().code == 0);
    Jobs::on(cluster).run("", &["exit 7"]).exits(7);

    cluster.down(&[]).exits(0);
    site.is_as_before(2, &before);
    assert_eq!(raylet(), "");
}

/// Two more machines for the sandbox, from its own image and with its labels, so that it lets us in and removes them.
fn rent_containers(cluster: &Cluster) {
    let model = podman(&["inspect", "--format={{json .Config.CreateCommand}}", &cluster.machine(0)]);
    let model: Vec<String> = serde_json::from_str(&model).unwrap();
    let kept = ["--label=", "--runtime=", "--ulimit=", "--network=", "--dns=", "--env=", "--no-hosts", "--shm-size="];
    let flags = model.iter().filter(|flag| kept.iter().any(|start| flag.starts_with(start)));
    for machine in [1, 2].map(|index| cluster.machine(index)) {
        let names = [format!("--name={machine}"), format!("--hostname={machine}")];
        let mut args = vec!["run", "--detach", "--http-proxy=false", &names[0], &names[1]];
        flags.clone().for_each(|flag| args.push(flag));
        args.extend([model.last().unwrap(), "sh", "-c", include_str!("scripts/rented-container.sh")]);
        podman(&args);
    }
    cluster.rent(3, 2);
}

/// With an empty cache, and a proxy that shows any attempt to fetch.
fn sealed_up(cluster: &Cluster, bundle: &str) -> Run {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let mut up = cluster.user.command(&["up", FILE, "--yes", "--json", "--bundle", bundle]);
    up.envs(["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"].map(|name| (name, &url)));
    let run = Run::of(up.env_remove("NO_PROXY").env_remove("no_proxy").env("INSPAN_CACHE", cluster.user.path("empty")));
    assert!(proxy.accept().is_err(), "something was fetched");
    run
}

fn unfit_bundles_are_refused(site: &Site) {
    let cluster = &site.cluster;
    sealed_up(cluster, "ray.tar").exits(2).says(&["the bundle does not hold"]);

    let other = if cfg!(target_arch = "aarch64") { "x86_64" } else { "aarch64" };
    cluster.user.write("small.yaml", "version: 1\nname: small\ntarget: {sandbox: {}}\ntools: {mpi: false}");
    cluster.user.inspan(&["bundle", "small.yaml", "-o", "other.tar", "--arch", other]).exits(0);
    sealed_up(cluster, "other.tar").exits(2).says(&[&format!("the bundle is for debian-12 on {other}")]);

    let mut bytes = std::fs::read(cluster.user.path("other.tar")).unwrap();
    let middle = bytes.len() / 2;
    cluster.user.write("short.tar", &bytes[..middle]);
    bytes[middle..middle + 2048].fill(7);
    cluster.user.write("changed.tar", bytes);
    for damaged in ["short.tar", "changed.tar"] {
        sealed_up(cluster, damaged).exits(2).says(&["is damaged"]);
    }
}
