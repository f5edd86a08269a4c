//! People's files through the built program, with no daemon: copies, saved logs, host lists and outputs.

#![allow(clippy::unwrap_used)]

mod copy;
mod hosts;
mod logs;
mod outputs;
mod secrets;
mod sync;
mod tree;

use std::os::unix::fs::symlink;

use inspan_test_support::{User, repository};

/// A user whose cluster `c.yaml` has the target `ssh` with these settings. Each host is the folder `node`.
fn user_of(ssh: &str) -> User {
    let mut user = User::new();
    user.write("c.yaml", format!("version: 1\nname: demo\ntarget: {{ssh: {{{ssh}}}}}\n"));
    for folder in ["bin", "node"] {
        std::fs::create_dir(user.path(folder)).unwrap();
    }
    symlink(repository("crates/cli/tests/files/ssh.sh"), user.path("bin/ssh")).unwrap();
    user.env = vec![
        ("PATH", format!("{}:{}", user.path("bin").display(), std::env::var("PATH").unwrap()).into()),
        ("HOME", user.path("node").into()),
    ];
    user
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
}

/// Of nccl-tests on one node of eight H100s, whose floor lies between 90 and 470.
fn collective(bandwidth: f64) -> String {
    let rank =
        |rank| format!("#  Rank {rank} Group 0 Pid 9 on gpu-1 device {rank} [0x1{rank}] NVIDIA H100 80GB HBM3\n");
    let half = format!("9000 {:.2} {bandwidth} 0", bandwidth / 1.75);
    let (ranks, row) =
        ((0..8).map(rank).collect::<String>(), format!("8589934592 2147483648 float sum -1 {half} {half}"));
    format!("{ranks}{row}\n# Out of bounds values : 0 OK\n# Avg bus bandwidth : {bandwidth}\n")
}
