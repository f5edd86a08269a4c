//! Steps in containers, on machines whose GPUs count as real.

use std::process::Command;

use inspan_test_support::profile::{Hardware, Image};
use inspan_test_support::{Cluster, Run, has, sign_repository, sorted};

use crate::jobs::Jobs;
use crate::profiles::SETTINGS;
use crate::site::Site;

/// As on Ubuntu 24.04. The kernel here enforces nothing, and an older parser only reads the profile.
fn restricted(tag: &str) -> Site {
    let site = Site::rented(tag, Image::Plain, &[Hardware::pcie(), Hardware::pcie()], "apparmor");
    (0..2).for_each(|machine| drop(site.cluster.inside(machine, include_str!("scripts/restrict-namespaces.sh"))));
    site
}

fn the_profile_names_a_program(cluster: &Cluster, runtime: &str) {
    assert_eq!(cluster.inside(1, "cat /run/profiles"), format!("inspan-{runtime}"));
    cluster.inside(1, &format!("test -x $(awk '/^profile/ {{ print $3 }}' /etc/apparmor.d/inspan-{runtime})"));
}

#[test]
#[ignore = "run by scripts/test --all"]
fn apptainer_is_proved_with_gpus() {
    let site = restricted("apptainer");
    let (cluster, before) = (&site.cluster, site.inventory(1));
    site.list("ann@0, ann@1", &format!("{SETTINGS}\nstack: slurm\nslurm: {{containers: apptainer}}"));
    cluster.up(&[]).exits(0);
    the_profile_names_a_program(cluster, "apptainer");
    cluster.inside(1, "sed -i /^nvidia-smi/d /opt/inspan/apptainer/etc/apptainer/nvliblist.conf");
    cluster.up(&[]).exits(1).says(&["proof:job on node-1", "in a container", "nvidia-smi"]);
    cluster.down(&[]).exits(0);
    site.is_as_before(1, &before);
}

#[test]
#[ignore = "run by scripts/test --all, with INSPAN_TEST_GITHUB"]
fn enroot_is_proved_with_gpus_and_gives_tasks_their_variables() {
    let site = restricted("enroot");
    let (cluster, before) = (&site.cluster, site.inventory(1));
    let mirror = cluster.user.path("toolkit");
    Run::of(Command::new("sh").args(["-c", include_str!("scripts/container-library.sh"), "sh"]).arg(&mirror)).ok();
    sign_repository(&mirror.join("amd64"), &mirror.join("key"));
    let settings = format!("containers: enroot, toolkit_mirror: {mirror:?}, toolkit_key: {:?}", mirror.join("key"));
    site.list("ann@0, ann@1", &format!("{SETTINGS}\nstack: slurm\nslurm: {{{settings}}}"));
    cluster.up(&[]).exits(0);
    assert_eq!(cluster.changes(), [""; 0]);
    the_profile_names_a_program(cluster, "enroot");

    let image = include_str!("../../../core/src/machines/stacks/slurm/scripts/proof-image.sh");
    let tools = "for tool in $(which bash awk getent rm sed sleep); do \
        cp -L --parents $tool $(ldd $tool | grep -o '/[^ :]*\\.so[^ :]*') /run/image; done";
    let pytorch =
        "echo PYTORCH_VERSION=2.10 >>/run/image/etc/environment; mksquashfs /run/image /shared/image.sqsh -quiet";
    cluster.inside(0, &format!("{image}\nmake_image /run/image ''; {tools}; {pytorch}"));
    let line = "test ! -e /etc/inspan -a -d $PMIX_SERVER_TMPDIR && echo $NODE_RANK $WORLD_NODES $RANK $WORLD_SIZE";
    let said = cluster.on(0, &format!("srun -N2 --container-image=/shared/image.sqsh /bin/sh -c '{line}' | sort"));
    assert_eq!(said, "0 2 0 2\n1 2 1 2");
    assert_eq!(cluster.on(0, "srun -w node-1 printenv NODE_RANK MASTER_ADDR"), format!("0\n{}", site.address(1)));

    let line = "test ! -e /etc/inspan && echo $NODE_RANK $WORLD_NODES $GPUS_PER_NODE";
    let said = Jobs::on(cluster).run("-N2 --gpus-per-node 1 --image /shared/image.sqsh", &[line]).ok();
    assert_eq!(sorted(&said), ["0 2 1", "1 2 1"]);

    cluster.inside(1, "echo 'exit 0' | tee /usr/bin/nvidia-container-cli");
    has(&cluster.up(&[]).exits(1).stderr, &["proof:job on node-1", "nvidia-smi"]);
    cluster.down(&[]).exits(0);
    site.is_as_before(1, &before);
}
