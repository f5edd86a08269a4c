//! The page at sizes and in states that no sandbox has, and the report.

use inspan_test_support::{Run, User};

use crate::server::{READ_TOKEN, Server, TOKEN, user_without_programs};
use crate::tools::browser;

#[test]
#[ignore = "run by scripts/test --all"]
fn the_page_holds_500_nodes_on_a_desk_and_on_a_phone() {
    with_made_up_answers("large.cjs");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn retry_and_terminate_offer_what_works_and_a_refusal_passes() {
    with_made_up_answers("actions.cjs");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn the_page_can_be_read_and_used_with_the_keyboard() {
    with_made_up_answers("reading.cjs");
}

fn with_made_up_answers(script: &str) {
    let mut browser = browser(script);
    let user = user_without_programs();
    let server = Server::start(&user, &[]);
    Run::of(browser.args([&server.url, TOKEN, READ_TOKEN])).ok();
}

/// As nccl-tests prints a run on two nodes of eight H100s, well below their floor.
fn slow_run() -> String {
    let rank = |rank: u32| {
        let (host, device) = (["gpu-a", "</script><img/src=x>"][rank as usize / 8], rank % 8);
        format!("#  Rank {rank:2} Group  0 Pid 100 on {host} device  {device} [0x1{device}] NVIDIA H100 80GB HBM3\n")
    };
    let row = |power: u32| {
        let bytes = 2_f64.powi(power as i32);
        let bus = 210.0 * bytes / (bytes + 3e7);
        let timing = format!("{:.1} {:.2} {bus:.2} 0", bytes / (bus / 1.875) / 1e3, bus / 1.875);
        format!("{bytes} {} float sum -1 {timing} {timing}\n", bytes / 4.0)
    };
    let (ranks, rows): (String, String) = ((0..16).map(rank).collect(), (16..=33).map(row).collect());
    format!("# Using devices\n{ranks}{rows}# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 100\n")
}

#[test]
fn no_report_is_written_without_its_folder_or_its_log() {
    let user = User::new();
    user.write("run.log", slow_run());
    user.inspan(&["check", "--from-log", "run.log", "--report", "none/report.html"]).exits(2).says(&["--report"]);
    user.inspan(&["check", "--from-log", "none.log", "--report", "report.html"]).exits(2);
    assert!(!user.path("report.html").exists());
}

#[test]
#[ignore = "run by scripts/test --all"]
fn a_report_is_one_file_with_the_charts() {
    let user = User::new();
    user.write("run.log", slow_run());
    user.inspan(&["check", "--from-log", "run.log", "--report", "report.html"]).exits(1);
    let mut browser = browser("report.cjs");
    Run::of(browser.arg(user.path("report.html"))).ok();
}
