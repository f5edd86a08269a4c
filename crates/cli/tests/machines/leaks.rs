//! Looks for secrets where others could read them.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use inspan_test_support::Cluster;

/// Samples the command lines of this machine, which include those in its containers.
pub struct ProcessWatch {
    running: Sender<()>,
    sampler: JoinHandle<BTreeSet<Vec<u8>>>,
}

impl ProcessWatch {
    pub fn start() -> Self {
        let (running, ended) = mpsc::channel();
        let sampler = std::thread::spawn(move || {
            let mut seen = BTreeSet::new();
            while ended.recv_timeout(Duration::from_millis(80)) == Err(RecvTimeoutError::Timeout) {
                let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
                seen.extend(processes.filter_map(|process| std::fs::read(process.path().join("cmdline")).ok()));
            }
            seen
        });
        Self { running, sampler }
    }

    pub fn finish(self) -> String {
        drop(self.running);
        let seen: String = self.sampler.join().unwrap().iter().map(|line| String::from_utf8_lossy(line)).collect();
        assert!(!cfg!(target_os = "linux") || seen.contains("BatchMode=yes"), "the watch saw no `ssh`");
        seen
    }
}

/// No secret of the head's is in `shown`, on the operator's disk, or readable by a stranger on these machines.
pub fn secrets_stayed_hidden(cluster: &Cluster, machines: &[u32], shown: &str) {
    // A piece of each, as it is and as it travels. A key's first lines are the same in every key.
    let pieces = "for file in /var/lib/inspan/secrets/*; do
        grep -v '^--' $file | tr -d '\\n' | tail -c 120 | cut -c1-24; base64 -w0 $file | tail -c 150 | cut -c1-24; done";
    let pieces = cluster.inside(0, pieces);
    let pieces: Vec<&str> = pieces.lines().collect();
    assert!(pieces.len() >= 4, "{pieces:?}");
    assert_eq!(pieces.iter().find(|piece| shown.contains(**piece)), None);

    let search = format!("grep -rlsF -D skip -e {}", pieces.join(" -e "));
    let local = std::process::Command::new("sh").args(["-c", &search]).current_dir(cluster.user.path("")).output();
    assert_eq!(String::from_utf8(local.unwrap().stdout).unwrap(), "");
    let places = "/etc /run /tmp /shared /var/tmp /var/log /var/spool /var/cache /var/lib/inspan*";
    for machine in machines {
        assert_ne!(cluster.inside(*machine, &format!("{search} {places} || true")), "", "root finds them");
        let stranger = "setpriv --reuid=65534 --regid=65534 --clear-groups";
        assert_eq!(cluster.inside(*machine, &format!("{stranger} {search} {places} || true")), "");
    }
}
