//! The NVIDIA driver, from a stand-in for NVIDIA's repository. No real driver or GPU is involved.

use inspan_test_support::{Background, FILE, NO_TOOLS, podman, sign_repository};

use crate::site::Site;

#[test]
#[ignore = "run by scripts/test --all"]
fn a_pinned_driver_is_installed_and_the_machine_rebooted_only_when_allowed() {
    let site = Site::bare("driver", 1, 2);
    let (cluster, machine) = (&site.cluster, site.cluster.machine(0));
    cluster.inside(0, include_str!("scripts/nvidia-repository.sh"));
    let copy = cluster.user.path("nvidia");
    podman(&["cp", &format!("{machine}:/srv/nvidia"), copy.to_str().unwrap()]);
    let before = site.inventory(0);
    let folder = copy.join("debian12").join(std::env::consts::ARCH.replace("aarch64", "sbsa"));
    // Where NVIDIA has its own.
    let key = folder.join("3bf863cc.pub");
    sign_repository(&folder, &key);
    let define_with = |more: &str| {
        site.list("root@0", &format!("{NO_TOOLS}\ndriver: {{version: 580.95.05, repository: {copy:?}, {more}}}"));
    };
    let define = |reboot: bool| define_with(&format!("reboot: {reboot}, key: {key:?}"));

    define_with("");
    cluster.up(&[]).exits(1).says(&["not NVIDIA's EB693B3035CD5710E231E123A4B469963BF863CC", "`driver.key`"]);
    cluster.inside(0, "test ! -e /etc/apt/sources.list.d/cuda.list");

    define(false);
    cluster.up(&[]).exits(1).says(&["needs a reboot", "driver.reboot"]);
    assert_eq!(
        cluster.inside(0, "ls /run/old-module; dpkg-query -W nvidia-open"),
        "/run/old-module\nnvidia-open\t580.95.05-1"
    );

    define(true);
    let mut up = Background::start(&mut cluster.user.command(&["up", FILE, "--yes", "--json"]));
    up.wait_for("Rebooting node-0");
    assert_eq!(up.finish().exits(0).json()["nodes"][0]["gpus"], 2);
    assert!(cluster.changes().is_empty());
    cluster.inside(0, "systemctl is-active nvidia-persistenced");

    cluster.down(&[]).exits(0);
    site.is_as_before(0, &before);
}
