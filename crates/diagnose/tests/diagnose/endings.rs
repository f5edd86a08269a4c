//! A log that ends in a complaint shows it, though no entry knows it.

use inspan_diagnose::{Diagnosis, Finding, Source};

use crate::{diagnose, failures, ids, steps};

fn cited(log: &str) -> Vec<u64> {
    let findings = diagnose(log);
    assert_eq!(ids(&findings).first(), Some(&"unrecognised"), "{log}");
    findings[0].evidence.iter().map(|evidence| evidence.line).collect()
}

#[test]
fn a_last_complaint_needs_no_word_such_as_error() {
    assert_eq!(cited("tuning\nCould not tune the widget\nCleaning up\n"), [2]);
    assert_eq!(diagnose(format!("Could not tune the widget\n{}", "tuning\n".repeat(9))), []);
}

#[test]
fn the_log_of_a_running_job_has_no_ending() {
    let fails = |log: &str| {
        let mut diagnosis = Diagnosis::new();
        diagnosis.read_bytes(Source { is_growing: true, ..Source::named("log") }, log.as_bytes());
        diagnosis.findings().iter().any(Finding::is_failure)
    };
    assert!(!fails("tuning\nCould not tune the widget\n") && !fails("ERROR: no telemetry\n"));
    assert!(fails("[rank3]: torch.OutOfMemoryError: CUDA out of memory.\n"));
}

#[test]
fn a_launchers_report_does_not_hide_the_complaint_before_it() {
    let summary = "srun: error: gpu-1: task 1: Exited with exit code 1\n".repeat(70);
    assert_eq!(cited(&format!("frobd: unable to tune the widget\n{summary}")), [1]);
}

#[test]
fn an_excused_line_counts_when_the_log_ends_in_its_repetition() {
    let retries = |count: u32| -> String {
        (0..count).map(|attempt| format!("ERROR: lease refused, retrying in {attempt} s\n")).collect()
    };
    assert_eq!(diagnose(retries(2)), []);
    assert_eq!(cited(&retries(4)).len(), 1);
    assert_eq!(diagnose(retries(4) + &steps(0..1)), []);
}

#[test]
fn what_every_rank_warns_of_as_it_leaves_is_no_ending() {
    let leaving: String = (0..8).map(|rank| format!("[rank{rank}]: WARNING: could not flush the profile\n")).collect();
    assert_eq!(diagnose(steps(0..9) + &leaving), []);
}

#[test]
fn a_complaint_that_results_follow_is_no_ending() {
    for results in ["Total FLOPs: 4374", "The scores were saved to out/scores.csv"] {
        assert_eq!(diagnose(format!("Cannot count the FLOPs of this layer\n{results}\n")), []);
    }
}

#[test]
fn a_log_that_is_cut_off_in_a_traceback_shows_its_last_frame() {
    assert_eq!(cited("Traceback (most recent call last):\n  File \"a.py\", line 7, in run\n    run()\n"), [2]);
}

#[test]
fn an_errors_own_words_are_given_whole_and_without_prefixes() {
    for (log, words) in [
        (
            "ERROR 03-01 10:00:11 engine.py:36] RuntimeError: shard 7 has no labels",
            "RuntimeError: shard 7 has no labels",
        ),
        (
            "[ERROR] tuner: the widget did not settle within the whole of an hour\n[ERROR] main: stopping",
            "tuner: the widget did not settle within the whole of an hour | main: stopping",
        ),
    ] {
        assert_eq!(diagnose(log)[0].details, [format!("It says: {words}")]);
    }
}

#[test]
fn a_complaint_has_many_words_and_may_have_a_code() {
    for log in [
        "tuning the widget failed: -38",
        "Error tuning the widget: widget error (34)",
        "unknown widget strategy: Round",
        "Configured with widgets, but that part wasn't found.",
        "E0523 06:50:40.085733   223 tuner.cpp:36] the widget did not settle",
    ] {
        assert_eq!(cited(&format!("tuning\n{log}\n")), [2]);
    }
}

#[test]
fn errors_in_a_row_are_read_together() {
    let log = "frobd: error: cannot tune widget 1.\nfrobd: error: cannot tune widget 2.\nFrobd: error: its ring exceeds /dev/shm\n";
    let finding = &diagnose(log)[0];
    assert_eq!(finding.id, "shared-memory-small");
    assert_eq!(
        finding.details,
        ["It says: frobd: error: cannot tune widget 1. | Frobd: error: its ring exceeds /dev/shm"]
    );
    assert_eq!(
        ids(&diagnose("Could not tune the widget.\nCould not open its ring: no space in /dev/shm\n")),
        [&finding.id]
    );
}

#[test]
fn an_exception_need_not_be_called_an_error() {
    for line in ["tiles.web.GridTooOdd: 7 tiles", "tiles._rpc._InactiveError: <at rest>", "tiles.exceptions.HaltError"]
    {
        assert_eq!(cited(&format!("tuning\n{line}\n")), [2]);
    }
}

/// As in the standard error of a job that succeeded, whose progress went to another file.
#[test]
fn a_log_of_nothing_but_a_well_known_warning_shows_no_failure() {
    let warnings = [
        "|  No running processes found                 |",
        "`use_cache=True` is incompatible with gradient checkpointing. Setting `use_cache=False`.",
        "run.sh: line 24: [: : integer expression expected",
        "srun: job 41 queued and waiting for resources",
        "WARNING:jax._src.xla_bridge:No GPU/TPU found, falling back to CPU.",
        "W dso_loader.cc:64] Could not load dynamic library 'libcudnn.so.8'; dlerror: none there",
        "[gpu-1:9] ucp_context.c:58 UCX  WARN  transport 'gdr_copy' is not available",
        "gpu-1:7:7 [0] NCCL WARN NET/OFI Only EFA provider is supported",
        " [WARNING]  cpu_adam cuda is missing or is incompatible with installed torch, only cpu ops can be compiled!",
        "libibverbs: Warning: no userspace device-specific driver found for /sys/class/infiniband_verbs/uverbs0",
        "[2026-03-01T10:00:00.100] error: MPI: Cannot create context for mpi/pmix_v5",
        "W asm_compiler.cc:11] *** WARNING *** You are using ptxas 11.0.1, which is older than 11.1.",
    ];
    let alarms: Vec<_> = warnings.iter().filter(|warning| !failures(&diagnose(warning)).is_empty()).collect();
    assert!(alarms.is_empty(), "{alarms:#?}");
}
