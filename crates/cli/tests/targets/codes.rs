//! Errors as programs see them.

use inspan_core::spec::StackName;
use inspan_core::{Choice, Code};
use inspan_test_support::repository;
use libtest_mimic::Trial;
use serde_json::json;

use crate::world::{FILE, World, file};
use crate::{machines, trial};

pub fn trials() -> Vec<Trial> {
    vec![
        trial("codes::each_is_in_the_docs_with_its_kind", each_is_in_the_docs_with_its_kind),
        trial("codes::an_error_in_json_has_all_its_parts", an_error_in_json_has_all_its_parts),
    ]
}

fn each_is_in_the_docs_with_its_kind() {
    let page = std::fs::read_to_string(repository("docs/troubleshooting.md")).unwrap();
    let row = |word| format!("| `{word}` | {} | ", json!(Code::from_word(word).unwrap().kind()).as_str().unwrap());
    let mut missing: Vec<String> = Code::words().into_iter().map(row).collect();
    missing.retain(|row| !page.lines().any(|line| line.starts_with(row)));
    assert_eq!(missing, Vec::<String>::new());
}

fn an_error_in_json_has_all_its_parts() {
    let world = World::new(&file(machines::SSH, StackName::None));
    world.user.write("hosts/refuse", "");
    world.user.write("bad.yaml", "version: 1\nnmae: demo\n");
    for (command, exit, expected) in [
        ("validate bad.yaml", 2, json!(["invalid_file", "usage", null])),
        ("status nobody", 2, json!(["unknown_cluster", "usage", null])),
        (&format!("plan {FILE}"), 1, json!(["denied", "permanent", "demo-0"])),
    ] {
        let error = world.inspan(&format!("{command} --json")).exits(exit).json()["errors"][0].take();
        let part = |key| error.get(key).unwrap_or_else(|| panic!("{error} has no {key}"));
        assert_eq!(json!(["code", "kind", "subject"].map(part)), expected);
        assert!(["cause", "fix"].map(part).iter().all(|text| text.as_str().is_some_and(|own| !own.is_empty())));
    }
}
