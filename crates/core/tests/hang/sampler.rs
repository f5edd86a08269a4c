use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use inspan_core::jobs::hang::{SAMPLER, variables};

use crate::{judged, perl};

struct Rank(Child);

impl Drop for Rank {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Returns once it has printed a line.
fn start(token: &str, folder: &std::path::Path, rank: u32, words: &[&str]) -> Rank {
    let mut command = Command::new("python3");
    command.args(["-c", include_str!("rank.py")]).args(words).env("INSPAN_JOB", token).env("RANK", rank.to_string());
    for (name, value) in variables(token, |_| false) {
        command.env(
            name,
            value
                .replace("/dev/shm", folder.to_str().unwrap())
                .replace("/tmp/inspan", &format!("{}/inspan", folder.display())),
        );
    }
    let mut child =
        command.env("NCCL_RAS_ADDR", words.get(1).unwrap_or(&"localhost:1")).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    Rank(child)
}

#[test]
#[cfg(target_os = "linux")]
fn the_recorders_and_ras_of_this_job_alone_are_asked() {
    let (folder, token) = (tempfile::tempdir().unwrap(), format!("job-{}", std::process::id()));
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let ranks = [(0, &["9", &address][..]), (1, &["9"]), (2, &["8"]), (3, &["hostile"])];
    let _ranks = ranks.map(|(rank, words)| start(&token, folder.path(), rank, words));
    let _stranger = start("job-other", folder.path(), 4, &["1"]);

    let rows = perl(&["-", "here", "1", "/nonexistent", &format!("INSPAN_JOB={token}")], SAMPLER);
    let details = judged(&rows, 0).details().join("\n");
    let recorded = "ranks 0-1 on here reached collective 9 (nccl:all_reduce); rank 2 on here reached collective 8 (nccl:all_reduce).";
    assert!(
        details.contains(recorded) && details.contains("RAS report: #0-0 (27a079b828ff1a75) MISMATCH"),
        "{details}"
    );
    assert_eq!(rows.matches("\tprocess\t").count(), 4, "{rows}");
    assert!(!folder.path().join("ran").exists(), "a dump is data, and runs nothing");
}

#[test]
fn a_setting_of_the_users_under_either_name_stays() {
    let names = |set: &str| Vec::from_iter(variables("job-1", |name| name == set).into_iter().map(|(name, _)| name));
    assert!(names("").contains(&"TORCH_FR_BUFFER_SIZE"));
    assert!(!names("TORCH_NCCL_TRACE_BUFFER_SIZE").contains(&"TORCH_FR_BUFFER_SIZE"));
}
