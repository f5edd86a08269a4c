//! What `users` get, and when they must not.

use inspan_core::spec;

use crate::{GB200, first_plan, fleet, has, shown};

const CLEO: &str = "users: [{name: cleo}]";

fn resources(facts: &str, settings: &str) -> Vec<String> {
    first_plan(&fleet(&[facts], settings).unwrap()).steps.into_iter().map(|step| step.resource).collect()
}

#[test]
fn only_those_who_cannot_run_up_are_kept_from_gpus() {
    let login = fleet(&[GB200], "").unwrap().head().facts.login.name.clone();
    let users = format!("users: [{{name: cleo, uid: 3000}}, {{name: dan, sudo: true}}, {{name: {login}}}]");
    let mut slices = resources(GB200, &users);
    slices.retain(|id| id.contains(".slice"));
    assert_eq!(slices, ["file:/etc/systemd/system/user-3000.slice.d/inspan.conf"]);
    let confined = GB200.replace("@@ system\n", "@@ system\nlogin_confined=yes\n");
    has(&fleet(&[confined], CLEO).unwrap_err().cause, &["only the GPUs of its jobs"]);
}

#[test]
fn logins_stay_open_where_their_gpus_could_not_be_given_back() {
    has(&shown(&[GB200], CLEO), &["+Prolog=/etc/inspan/login-gpus", "libpam-systemd"]);
    let without_pam = GB200.replace("@@ system\n", "@@ system\nuse_pam=no\n");
    for (facts, slurm, warning) in [
        (GB200, "{conf: {epilog: /opt/theirs}}", "every login will see every GPU: `slurm.conf` sets epilog"),
        (&without_pam, "{}", "sshd on node-0 has UsePAM off"),
        (&GB200.replace("cgroups_writable=yes", ""), "{}", "jobs will not be confined"),
    ] {
        let text = shown(&[facts], &format!("{CLEO}\nslurm: {slurm}"));
        has(&text, &[warning]);
        assert!(!text.contains(".slice") && !text.contains("Prolog=/etc/inspan/login-gpus"), "{text}");
    }
}

#[test]
fn only_a_limit_shuts_out_those_who_have_no_association() {
    let enforces =
        |slurm: &str| shown(&[GB200], &format!("{CLEO}\nslurm: {slurm}")).contains("AccountingStorageEnforce");
    assert_eq!(["{accounting: true}", "{accounting: true, max_gpus: 2}"].map(enforces), [false, true]);
}

#[test]
fn a_setting_that_would_do_nothing_is_refused() {
    for (settings, words) in [
        ("stack: slurm, users: [{name: a, max_gpus: 2}]", "accounting: true"),
        ("stack: slurm, users: [{name: a, ray: true}]", "is for `stack: ray`"),
        ("users: [{name: a, groups: [sudo]}]", "sudo: true"),
        ("users: [{name: a, groups: ['-x']}]", "not the name of a group"),
        ("stack: slurm, users: [{name: a}], slurm: {users: [{name: b}]}", "keep one list"),
    ] {
        let file = format!("{{version: 1, name: a, target: {{ssh: {{hosts: a}}}}, {settings}}}");
        has(&spec::parse("", file.as_bytes()).unwrap_err().to_string(), &[words]);
    }
}
