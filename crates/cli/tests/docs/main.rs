//! The docs against the program: their commands, cluster files and links, and the reference that is generated.

#![allow(clippy::unwrap_used)]

mod reference;

use std::path::PathBuf;

use inspan_test_support::{User, repository};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = std::fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths =
        docs.filter(|path| path.extension().unwrap() == "md").chain(["README.md", "CONTRIBUTING.md"].map(repository));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn blocks(language: &str) -> Vec<String> {
    let own = |block: &str| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned());
    pages().iter().flat_map(|(_, text)| text.split("```").skip(1).step_by(2).filter_map(own)).collect()
}

fn prose(text: &str) -> String {
    text.split("```").step_by(2).collect()
}

#[test]
fn every_command_in_a_block_is_one_that_the_program_takes() {
    let (user, lines) = (User::new(), blocks("sh").concat().replace("\\\n", " "));
    let mut count = 0;
    for line in lines.lines() {
        let words = shlex::split(line).unwrap_or_else(|| panic!("this is no shell: {line}"));
        for path in words.iter().filter(|word| word.starts_with("examples/") || word.starts_with("scripts/")) {
            assert!(repository(path).exists(), "{line}");
        }
        for command in words.split(|word| ["&&", "|", ">"].contains(&&**word)) {
            if command.first().is_some_and(|program| program == "inspan") {
                let arguments = command[1..].iter().map(String::as_str).take_while(|word| *word != "--");
                // What comes before it is still refused.
                let run = user.inspan(&arguments.chain(["--help"]).collect::<Vec<_>>());
                assert_eq!(run.code, 0, "{line}\n{}", run.stderr);
                count += 1;
            }
        }
    }
    assert!(count >= 30, "only {count} commands were found");
}

#[test]
fn every_command_and_flag_in_the_text_exists_and_every_command_is_listed() {
    let user = User::new();
    let help = |words: &[&str]| user.inspan(&[words, &["--help"]].concat()).ok();
    let overview = help(&[]);
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    let table = std::fs::read_to_string(repository("docs/commands.md")).unwrap();
    for command in commands.iter().filter(|command| **command != "help") {
        assert!(table.contains(&format!("`{command}")), "commands.md lacks {command}");
    }
    for (path, text) in pages() {
        for span in prose(&text).split('`').skip(1).step_by(2) {
            let own = span.strip_prefix("inspan ");
            let words: Vec<&str> = own.unwrap_or(span).split([' ', '\n', '[', ']']).collect();
            // Without `inspan`, these may mean something else.
            if own.is_none() && (!commands.contains(&words[0]) || ["ssh", "cp", "help"].contains(&words[0])) {
                continue;
            }
            let depth = if ["sandbox", "image"].contains(&words[0]) { words.len().min(2) } else { 1 };
            let flags = words.iter().take_while(|word| **word != "--").filter(|word| word.starts_with('-'));
            let help = help(&words[..depth]);
            for flag in flags {
                assert!(help.split([' ', ',', '\n']).any(|word| word == *flag), "{}: `{span}`", path.display());
            }
        }
    }
}

#[test]
fn every_piece_of_a_cluster_file_is_valid_in_some_cluster() {
    let user = User::new();
    user.write("hosts.ini", "[gpu]\ngpu-[1:8]\n");
    let blocks = blocks("yaml");
    assert!(blocks.len() >= 10);
    for block in blocks {
        let key = block.split(':').next().unwrap();
        let has_alternatives = block.lines().all(|line| line.starts_with(key));
        for piece in if has_alternatives { block.lines().collect() } else { vec![block.as_str()] } {
            let mut refusals = String::new();
            let is_valid = |file: String| {
                user.write("c.yaml", file);
                let run = user.inspan(&["validate", "c.yaml"]);
                refusals += &run.stderr;
                run.code == 0
            };
            assert!(surroundings(piece).into_iter().any(is_valid), "{piece}\n{refusals}");
        }
    }
}

fn surroundings(piece: &str) -> Vec<String> {
    let inside: String = piece.lines().map(|line| format!("    {line}\n")).collect();
    let mut files = vec![piece.to_owned()];
    for stack in ["slurm", "ray", "kubernetes"] {
        let start = format!("version: 1\nname: a\nstack: {stack}\n");
        let kubernetes = format!("{start}target:\n  kubernetes:\n    nodes: 2\n");
        files.push(format!("{start}target: {{ssh: {{hosts: 'gpu-[1-8]'}}}}\n{piece}"));
        files.extend([format!("{start}{piece}"), format!("{kubernetes}{piece}"), format!("{kubernetes}{inside}")]);
    }
    files
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (path, text) in pages() {
        let prose = prose(&text);
        let links = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", path.display());
            if !wanted.is_empty() {
                let page = std::fs::read_to_string(target).unwrap();
                let mut headings = page.lines().filter(|line| line.starts_with('#'));
                assert!(headings.any(|heading| anchor(heading) == wanted), "{}: {link}", path.display());
            }
        }
    }
}
