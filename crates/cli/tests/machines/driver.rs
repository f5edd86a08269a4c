//! The NVIDIA driver, from a stand-in for NVIDIA's repository. No real driver or GPU is involved.

use inspan_test_support::{Background, FILE, NO_TOOLS, podman, wait_until};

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
    let define = |reboot: bool| {
        let driver = format!("driver: {{version: 580.95.05, reboot: {reboot}, repository: {copy:?}}}");
        site.list("root@0", &format!("{NO_TOOLS}\n{driver}"));
    };

    define(false);
    cluster.up(&[]).exits(1).says(&["needs a reboot", "driver.reboot"]);
    assert_eq!(
        cluster.inside(0, "ls /run/old-module; dpkg-query -W nvidia-open"),
        "/run/old-module\nnvidia-open\t580.95.05-1"
    );

    define(true);
    let mut up = Background::start(&mut cluster.user.command(&["up", FILE, "--yes", "--json"]));
    up.wait_for("Rebooting node-0");
    // A container that reboots only stops.
    wait_until("it has stopped", || podman(&["inspect", "--format={{.State.Running}}", &machine]) == "false");
    podman(&["start", &machine]);
    assert_eq!(up.finish().exits(0).json()["nodes"][0]["gpus"], 2);
    assert!(cluster.changes().is_empty());

    cluster.down(&[]).exits(0);
    site.is_as_before(0, &before);
}
