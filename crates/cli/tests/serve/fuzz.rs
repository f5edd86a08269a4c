//! schemathesis against the OpenAPI document.

use std::process::Command;

use inspan_test_support::{Run, has};

use crate::server::{FULL, Server, remember, user_without_programs};
use crate::tools::installed;

/// The server finds no programs and allows no target, so nothing can be created or reached.
#[test]
#[ignore = "run by scripts/test --all"]
fn schemathesis_finds_no_server_error() {
    let tools = installed("schemathesis", "4.32.5");
    let user = user_without_programs();
    // The document's example, so that requests get past the search for the cluster.
    remember(&user, "demo", "terminated");
    let server = Server::start(&user, &["--deny-sandbox"]);
    let fuzz = |selection: &str| {
        let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
        let mut command = Command::new(tools.join("bin/schemathesis"));
        command.args(["run", &format!("{}/openapi.json", server.url), "--header", FULL, "--checks", checks]);
        command.args(["--max-examples", "20", "--generation-deterministic", "--phases", "examples,coverage,fuzzing"]);
        command.args(["--suppress-health-check", "all", "--no-color", selection, "/clusters/{id}/events"]);
        let said = Run::of(command.env("NO_PROXY", "127.0.0.1").current_dir(user.path(""))).ok();
        has(&said, &["generated", "passed"]);
        println!("{said}");
    };
    fuzz("--exclude-path");
    assert_eq!(std::fs::read_dir(user.path("state/clusters")).unwrap().count(), 1);
    // A cluster's events never end, so that route is tried with no cluster there.
    std::fs::remove_dir_all(user.path("state/clusters")).unwrap();
    fuzz("--include-path");
}
