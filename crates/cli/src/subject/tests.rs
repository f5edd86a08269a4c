//! Every command that the sources suggest, against the real parser.

use std::path::Path;

use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser};
use inspan_core::Suggestions;
use walkdir::WalkDir;

use crate::arguments::Arguments;

const SOURCES: [&str; 9] = [
    "cli/src",
    "core/src",
    "diagnose/failures",
    "diagnose/src",
    "engine/src",
    "gke/src",
    "process/src",
    "serve/page",
    "serve/src",
];
/// Stands for what is filled in when the message is made.
const HOLE: &str = "1";

/// Without tests and comments, and with the holes of Rust, JavaScript and templates filled.
fn spoken(source: &str) -> String {
    let source = source.split("\n#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    let is_comment = |line: &str| ["//", "/*", "* ", "# ", "\"\"\""].iter().any(|mark| line.starts_with(mark));
    let lines: Vec<&str> = source.lines().map(str::trim).filter(|line| !is_comment(line)).collect();
    lines.join("\n").replace("\\\n", "").replace(" --\n", " -- ").replace("\\`", "`").replace("\\n", "\n")
}

fn without_holes(text: &str) -> String {
    let mut text = text.replace("${", "{");
    for (open, close) in [("[[", "]]"), ("{{", "}}"), ("{", "}")] {
        while let Some((before, (_, after))) = text.split_once(open).and_then(|(a, b)| Some((a, b.split_once(close)?)))
        {
            text = format!("{before}{HOLE}{after}");
        }
    }
    text
}

/// Each from after `inspan`. Only one in backticks gets its cluster, and only if it comes through the CLI or the API.
fn suggested(source: &str, is_completed: bool) -> Vec<String> {
    let (parser, mut found) = (Arguments::command(), Vec::new());
    for line in spoken(source).lines() {
        for (at, opening) in line.match_indices("inspan ") {
            let (before, rest) = (&line[..at], without_holes(&line[at + opening.len()..]));
            let command = rest.split(['`', '"', '&', '>', ';']).next().unwrap_or_default().trim();
            let is_known = parser.find_subcommand(command.split([' ', '.', ',']).next().unwrap_or_default()).is_some();
            if command.is_empty() {
                continue;
            } else if before.ends_with('`') && is_completed {
                let whole = Suggestions::default().complete(&format!("`inspan {command}`"));
                found.push(whole["`inspan ".len()..whole.len() - 1].to_owned());
            } else if before.ends_with('`') || (is_known && !before.ends_with(['/', '-', '.'])) {
                found.push(command.to_owned());
            }
        }
    }
    found
}

fn refusal(command: &str) -> Option<String> {
    // A hole after `--` may stand for several words.
    let line = format!("inspan {command}").replace(&format!("-- {HOLE}"), &format!("-- {HOLE} {HOLE}"));
    let Some(words) = shlex::split(&line) else { return Some("it is no shell".into()) };
    let error = Arguments::try_parse_from(words).err()?;
    let is_hole = error.get(ContextKind::InvalidValue).is_some_and(|value| value.to_string() == HOLE);
    (!is_hole && error.kind() != ErrorKind::DisplayHelp).then(|| error.to_string().lines().take(2).collect())
}

#[test]
fn every_suggested_command_is_one_that_the_program_takes() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let files = SOURCES.iter().flat_map(|folder| WalkDir::new(crates.join(folder))).map(Result::unwrap);
    let (mut count, mut refused) = (0, Vec::new());
    for file in files.filter(|file| file.file_type().is_file() && file.file_name() != "tests.rs") {
        let (path, bytes) = (file.path(), std::fs::read(file.path()).unwrap());
        let is_completed = !path.extension().is_some_and(|ending| ending == "js" || ending == "j2");
        for command in suggested(&String::from_utf8_lossy(&bytes), is_completed) {
            refused.extend(refusal(&command).map(|why| format!("{}: inspan {command}: {why}", path.display())));
            count += 1;
        }
    }
    assert!(refused.is_empty(), "complete these, or name the command without `inspan`:\n{}", refused.join("\n"));
    assert!(count >= 100, "only {count} commands were found");
}

#[test]
fn a_suggestion_that_would_fail_is_found() {
    let is_refused =
        |source: &str, is_completed| suggested(source, is_completed).iter().any(|own| refusal(own).is_some());
    for source in
        ["\"see `inspan stats`\"", "use `inspan undrain`", "\"To end it: inspan cancel {id}\"", "Run inspan up."]
    {
        assert!(is_refused(source, true), "{source}");
    }
    assert!(is_refused("`inspan jobs`", false) && !is_refused("`inspan jobs`", true));
}

#[test]
fn every_command_that_begins_with_a_cluster_can_be_given_it() {
    let suggestions = Suggestions { name: Some("name".into()), file: Some("file".into()) };
    for command in Arguments::command().get_subcommands().filter(|command| command.get_name() != "init") {
        let (verb, first) = (command.get_name(), command.get_positionals().next().map(|first| first.get_id().as_str()));
        let cluster = first.filter(|id| ["name", "file"].contains(id)).map(|id| format!(" {id}")).unwrap_or_default();
        assert_eq!(suggestions.complete(&format!("`inspan {verb}`")), format!("`inspan {verb}{cluster}`"));
    }
}
