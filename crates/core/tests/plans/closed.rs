//! What listens at every address is fenced, and what is mounted gives nobody root.

use super::{VM, has, shown};

#[test]
fn the_ports_of_ib_write_bw_are_fenced_where_there_is_rdma() {
    let rdma = VM.replace("systemd=yes\n", "systemd=yes\nnet_admin=yes\nrdma=yes\n") + "@@ programs\nnft\n";
    has(&shown(&[&rdma], "check: {thresholds: {port: 30000}}"), &["guarded='tcp dport 30000-30511'"]);
}

#[test]
fn nfs_is_mounted_without_setuid_or_devices() {
    for settings in ["", "shared: 10.0.0.9:/team"] {
        has(&shown(&[VM, VM], settings), &["shared.mount.d/inspan.conf", "retry=10000,nosuid,nodev"]);
    }
}
