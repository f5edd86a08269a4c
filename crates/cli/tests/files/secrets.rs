//! Secrets in what inspan quotes, and in the files that hold them.

use inspan_test_support::{Run, User, has};

use crate::{user_of, utf16};

const SECRET: &str = "Zq81xLm0PaV4";

#[track_caller]
fn masked(text: &str, kept: &[&str]) {
    assert!(!text.contains(&SECRET[6..]), "{text}");
    has(text, kept);
}

#[test]
fn evidence_is_masked_wherever_a_long_line_is_cut() {
    let user = User::new();
    // The quotation starts 200 bytes before the match, which for one of these is inside the secret.
    let line = |gap: usize| {
        format!("gpu-{gap}: {} HF_TOKEN={SECRET} {} Disk quota exceeded\n", "#".repeat(700), "#".repeat(gap))
    };
    user.write("log", [0, 185, 190, 194].map(line).concat());
    for format in [&[][..], &["--json"]] {
        masked(
            &user.inspan(&[&["diagnose", "--log", "log"], format].concat()).exits(1).stdout,
            &["HF_TOKEN=*** ", "Disk quota exceeded"],
        );
    }
}

#[test]
fn a_check_and_its_report_are_masked() {
    let user = User::new();
    user.write("log", format!("srun: error: pulling https://me:{SECRET}@registry.example/x: 401 Unauthorized\n"));
    let run = user.inspan(&["check", "--from-log", "log", "--report", "report.html"]).exits(1);
    for text in [run.stdout, std::fs::read_to_string(user.path("report.html")).unwrap()] {
        masked(&text, &["me:***@registry.example", "401 Unauthorized"]);
    }
}

#[test]
fn errors_are_masked() {
    let user = user_of("hosts: a");
    let says = format!("proxy --token {SECRET}: Permission denied (publickey,password).");
    let run = Run::of(user.command(&["plan", "c.yaml", "--json"]).env("LINK", "refused").env("SAYS", says)).exits(1);
    [run.stdout, run.stderr].iter().for_each(|text| masked(text, &["Permission denied (publickey,password)"]));
    let user = user_of(&format!("hosts: a, sudo_password: {SECRET}"));
    masked(&user.inspan(&["validate", "c.yaml"]).exits(2).stderr, &["sudo_password: ***}}", "does not belong"]);
}

#[test]
fn a_secrets_file_may_be_in_utf16() {
    let user = user_of("hosts: a, sudo_password: {file: secret}");
    user.write("secret", utf16("größe\r\n", u16::to_le_bytes));
    assert_eq!(user.inspan(&["ssh", "c.yaml", "--", "echo", "in"]).ok(), "Welcome\nin\n");
    user.write("secret", utf16("\r\n", u16::to_le_bytes));
    user.inspan(&["ssh", "c.yaml", "--", "true"]).exits(2).says(&["secret is empty"]);
}
