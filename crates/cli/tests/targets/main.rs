//! What must hold on every target, through the built program and against stand-ins.

#![allow(clippy::unwrap_used)]

mod checks;
mod codes;
mod dashboard;
mod existing_slurm;
mod follow;
mod guard;
mod job_records;
mod kubernetes;
mod loopback;
mod machines;
mod maintenance;
mod traces;
mod world;

use inspan_test_support::simulated_ssh;
use libtest_mimic::{Arguments, Trial};

/// This program is also the hosts' `ssh`, so that the tests need no other to be built first.
fn main() {
    if simulated_ssh::is_called() {
        return simulated_ssh::main();
    }
    if std::env::var_os(checks::AS_OPERATOR).is_some() {
        return checks::run_a_round_by_a_paused_clock();
    }
    let trials = [
        guard::trials,
        follow::trials,
        checks::trials,
        traces::trials,
        codes::trials,
        job_records::trials,
        maintenance::trials,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials.iter().flat_map(|module| module()).collect()).exit();
}

fn trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}
