//! The root cause comes ahead of its echoes.

use inspan_diagnose::{Confidence, Diagnosis, Fault, Outcome, Role, Scope, Source};

use crate::{KEY_ERROR, diagnose, diagnose_all, diagnose_job, ids};

const WATCHDOG: &str = "[rank0]: [Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)\n";
const RESET: &str =
    "[rank1]: RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.4]:218\n";
const TERMINATED: &str = "W0301 10:00:00.1 88 api.py:900] Sending process 413 closing signal SIGTERM\n";
const TIME_LIMIT: &str =
    "slurmstepd: error: *** JOB 4 ON gpu-0 CANCELLED AT 2026-03-01T10:00:00 DUE TO TIME LIMIT ***\n";
const OFF_THE_BUS: &str = "[9.1] NVRM: Xid (PCI:0000:3b:00): 79, pid=9, GPU has fallen off the bus.\n";

#[test]
fn a_cause_beats_echoes_that_were_printed_before_it() {
    for (line, id, fault) in [
        (KEY_ERROR, "python-exception", Fault::User),
        ("[rank5]: torch.OutOfMemoryError: CUDA out of memory.\n", "cuda-out-of-memory", Fault::User),
        ("[rank5]: RuntimeError: shard 7 has no labels\n", "unrecognised", Fault::Unknown),
        ("srun: error: Node failure on gpu-6\n", "slurm-node-failure", Fault::Node),
    ] {
        let findings = diagnose([RESET, WATCHDOG, TERMINATED, line].concat());
        assert_eq!((findings[0].id.as_str(), findings[0].fault), (id, fault));
        assert_eq!(findings.len(), 4);
        assert!(findings[1..].iter().all(|finding| finding.role == Role::Echo));
    }
}

#[test]
fn hardware_in_a_later_log_beats_what_the_job_saw() {
    let job = [WATCHDOG, "[rank9]: RuntimeError: CUDA error: unspecified launch failure\n"].concat();
    let findings = diagnose_all(&[(None, job.as_bytes()), (Some("gpu-1"), OFF_THE_BUS.as_bytes())]);
    assert_eq!(ids(&findings), ["xid-79-off-the-bus", "nccl-watchdog-timeout", "cuda-launch-failure"]);
    assert_eq!(findings[2].role, Role::Echo);
    assert_eq!(findings[0].evidence[0].file, "log-1");
}

#[test]
fn of_a_crash_and_the_time_limit_the_earlier_wins() {
    assert_eq!(ids(&diagnose([KEY_ERROR, TIME_LIMIT].concat())), ["python-exception", "slurm-time-limit"]);
    assert_eq!(ids(&diagnose([TIME_LIMIT, KEY_ERROR].concat())), ["slurm-time-limit", "python-exception"]);
}

#[test]
fn a_users_exception_is_not_taken_for_a_network_fault() {
    let retries = "gpu-0:7:9 [1] NCCL WARN NET/IB: Got completion from peer 10.0.0.9<401> with status=12 opcode=0\n";
    assert_eq!(diagnose(retries)[0].fault, Fault::Node);
    assert_eq!(diagnose([retries, KEY_ERROR].concat())[0].fault, Fault::User);
}

#[test]
fn an_explained_failure_becomes_an_echo() {
    let log = "Failed to connect to GCS at address 10.0.0.2:6379\nFailed accept4: Too many open files\n";
    let findings = diagnose(log);
    assert_eq!(ids(&findings), ["too-many-open-files", "ray-gcs-unreachable"]);
    assert_eq!(findings[1].role, Role::Echo);
}

#[test]
fn a_kill_is_the_cause_unless_the_job_had_already_timed_out() {
    let killed = "srun: error: gpu-3: task 3: Killed\n";
    assert_eq!(diagnose([RESET, TERMINATED, killed, WATCHDOG].concat())[0].id, "process-killed");
    assert_eq!(diagnose([WATCHDOG, killed].concat())[0].id, "nccl-watchdog-timeout");
}

#[test]
fn a_wrapper_around_a_known_exception_is_not_blamed() {
    let chain = "[rank1]: During handling of the above exception, another exception occurred:\n";
    let wrapper = "[rank1]: ValueError: the step failed\n";
    assert_eq!(ids(&diagnose([RESET, chain, wrapper].concat())), ["gloo-peer-closed"]);
    // Another rank's exception is its own, even in the middle of the chain.
    assert_eq!(diagnose([RESET, chain, KEY_ERROR, wrapper].concat())[0].count, 1);
    assert_eq!(ids(&diagnose(["[rank1]: queue.Empty\n", chain, wrapper].concat())), ["bare-exception"]);
}

#[test]
fn an_unknown_error_is_the_first_one_seen() {
    let findings = diagnose("step 1\nfrobd: error: the widget slipped\nfrobd: error: giving up\n");
    assert_eq!(ids(&findings), ["unrecognised"]);
    assert!(!findings[0].recognised);
    assert_eq!(findings[0].evidence.iter().map(|evidence| evidence.line).collect::<Vec<_>>(), [2]);
}

#[test]
fn stray_errors_stay_out_of_a_known_diagnosis() {
    let stray = "ERROR: could not send telemetry\n";
    assert_eq!(ids(&diagnose([stray, KEY_ERROR].concat())), ["python-exception"]);
    assert_eq!(ids(&diagnose([WATCHDOG, stray].concat())), ["nccl-watchdog-timeout"]);
}

#[test]
fn warnings_come_last_and_do_not_hide_an_unknown_error() {
    let log = "gpu-0:4:7 [0] NCCL INFO comm 0x1 rank 0 nRanks 16 nNodes 2 localRanks 8\n\
               gpu-0:4:7 [0] NCCL INFO NET/IB : GPU Direct RDMA Disabled for HCA 0 'mlx5_0'\nFATAL: no widget\n";
    assert_eq!(ids(&diagnose(log)), ["unrecognised", "nccl-gpudirect-off"]);
}

#[test]
fn a_recovery_clears_only_what_recovered() {
    let nodes = diagnose("error: Nodes gpu-[3-4] not responding\nNode gpu-3 now responding\n");
    assert_eq!(nodes[0].nodes, ["gpu-4"]);

    let waiting = "2m  Warning  FailedScheduling  pod/w-1  0/2 nodes are available: 2 Insufficient nvidia.com/gpu.\n";
    let placed = |pod| format!("1m  Normal  Scheduled  pod/{pod}  Successfully assigned ml/{pod} to gpu-0\n");
    assert_eq!(ids(&diagnose([waiting, &placed("w-0")].concat())), ["k8s-insufficient-gpu"]);
    assert_eq!(diagnose([waiting, &placed("w-1")].concat()), []);

    let (down, up) = ("nfs: server store not responding\n", "nfs: server store OK\n");
    assert_eq!(diagnose([down, up, down].concat())[0].evidence[0].line, 3);
    assert_eq!(diagnose([down, "nfs: server home OK\n"].concat()).len(), 1);
    assert_eq!(diagnose_all(&[(None, down.as_bytes()), (None, up.as_bytes())]).len(), 1);
}

#[test]
fn a_complaint_that_the_job_got_past_comes_after_its_own_mistake() {
    let complaint = "size mismatch for head.bias: copying a param with shape torch.Size([3]) from checkpoint\n";
    assert_eq!(diagnose([complaint, KEY_ERROR].concat())[0].id, "checkpoint-shape-differs");
    assert_eq!(diagnose([complaint, &"loading\n".repeat(80), KEY_ERROR].concat())[0].id, "python-exception");
    let warning = "WARNING: no cache: [Errno 28] No space left on device\n";
    assert_eq!(ids(&diagnose([warning, KEY_ERROR].concat())), ["python-exception", "disk-full"]);
}

#[test]
fn a_cause_is_less_sure_after_another_failure() {
    let full = "OSError: [Errno 122] Disk quota exceeded\n";
    assert_eq!(diagnose([full, KEY_ERROR].concat())[0].confidence, Confidence::High);
    assert_eq!(diagnose([KEY_ERROR, full].concat())[0].confidence, Confidence::Medium);
}

#[test]
fn rays_guesses_at_why_a_worker_died_are_not_taken_for_facts() {
    let findings = diagnose(
        "(raylet) A worker died or was killed while executing a task. Worker IP address: 10.0.0.8 Worker port: 9 Some \
         common causes include: (1) the process was killed by the OOM killer, or (2) it crashed due to SIGSEGV.",
    );
    assert_eq!((ids(&findings), findings[0].confidence), (vec!["ray-worker-died"], Confidence::Low));
    assert_eq!(findings[0].nodes, ["10.0.0.8"]);
    assert!(findings[0].candidates.len() >= 3);
}

#[test]
fn what_a_node_says_of_other_jobs_does_not_outrank_this_ones_mistake() {
    let of = |scope, log| {
        let node = Source { scope, ..Source::named("node").on("gpu-1") };
        diagnose_job(Outcome::of_exit(1), &[(Source::named("job"), KEY_ERROR), (node, log)])
    };
    let refused = "slurmctld: _slurm_rpc_submit_batch_job: Requested node configuration is not available";
    assert_eq!(ids(&of(Scope::KnownOfTheCluster, refused)), ["python-exception"]);
    let killed = "Out of memory: Killed process 7012 (backup)\nACPI: ERROR: no widget";
    assert_eq!(ids(&of(Scope::Known, killed)), ["python-exception", "kernel-oom-kill"]);
}

#[test]
fn how_somebodys_job_ended_is_no_fault_of_the_cluster() {
    for code in [124, 134, 137, 139] {
        let ended = format!("INFO job_supervisor.py:437 -- Job job-7 entrypoint command exited with code {code}");
        let of = |scope| {
            let mut diagnosis = Diagnosis::new();
            diagnosis.read_bytes(Source { scope, ..Source::named("node") }, ended.as_bytes());
            diagnosis.findings()
        };
        assert_eq!((of(Scope::All).len(), ids(&of(Scope::KnownOfTheCluster))), (1, vec![]), "{code}");
    }
}
