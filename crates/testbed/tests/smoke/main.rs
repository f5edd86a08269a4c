//! Proves the beds themselves. Only in the full tier, since the product's tests exercise the same code.

// Helpers outside `#[test]` functions are test code too.
#![allow(clippy::unwrap_used)]

mod full;
mod k3s;
mod light;
mod operators;

use std::path::PathBuf;

use inspan_testbed::Tools;

fn tools() -> Tools {
    let cache = std::env::var_os("INSPAN_TEST_CACHE").map_or(env!("CARGO_TARGET_TMPDIR").into(), PathBuf::from);
    Tools::install(cache.join("testbed"))
}

fn fixture(name: &str) -> String {
    format!("{}/tests/smoke/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[track_caller]
fn has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "`{word}` is not in:\n{text}");
    }
}
