//! No top-level module of the core imports one that imports it, however indirectly.

#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// For each top-level module, those that it imports, each with a file that does so.
type Imports = BTreeMap<String, BTreeMap<String, String>>;

/// The names at the crate's root that `source` uses. `depth` is how many `super::` lead there from its file.
fn roots(source: &str, depth: usize) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let (own, tests) = source.split_once("mod tests {").unwrap_or((source, ""));
    for (part, depth) in [(own, depth), (tests, depth + 1)] {
        let code: String = part.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        for rest in code.replace(&"super::".repeat(depth), "crate::").split("crate::").skip(1) {
            let (mut level, mut starts) = (0, vec![0]);
            for (index, letter) in rest.char_indices() {
                level += i32::from(letter == '{') - i32::from(letter == '}');
                match (level, letter) {
                    (0, _) => break,
                    (1, '{' | ',') => starts.push(index + 1),
                    _ => {}
                }
            }
            let is_name = |letter: &char| letter.is_alphanumeric() || *letter == '_';
            found.extend(
                starts.iter().map(|start| rest[*start..].trim_start().chars().take_while(is_name).collect::<String>()),
            );
        }
    }
    found.remove("");
    found
}

fn read(folder: &Path, above: &[String], imports: &mut Imports) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let module = [above, &[path.file_stem().unwrap().to_string_lossy().into_owned()]].concat();
        if path.is_dir() {
            read(&path, &module, imports);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let depth = module.len() - usize::from(path.ends_with("mod.rs"));
            let others =
                roots(&fs::read_to_string(&path).unwrap(), depth).into_iter().filter(|name| *name != module[0]);
            imports.entry(module[0].clone()).or_default().extend(others.map(|name| (name, module.join("/") + ".rs")));
        }
    }
}

/// One line for each import of some cycle.
fn cycle(mut imports: Imports) -> Vec<String> {
    let is_lowest = |name: &String, all: &Imports| all[name].keys().all(|other| !all.contains_key(other));
    while let Some(lowest) = imports.keys().find(|name| is_lowest(name, &imports)).cloned() {
        imports.remove(&lowest);
    }
    // Each module that is left imports another one that is, so any walk comes round.
    let (mut walk, mut lines) = (Vec::from_iter(imports.keys().next()), Vec::new());
    while let Some(last) = walk.last() {
        let (next, file) = imports[*last].iter().find(|(name, _)| imports.contains_key(*name)).unwrap();
        lines.push(format!("{file} imports {next}"));
        if let Some(start) = walk.iter().position(|name| *name == next) {
            return lines.split_off(start);
        }
        walk.push(next);
    }
    lines
}

#[test]
fn the_core_has_no_import_cycle() {
    let mut imports = Imports::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut imports);
    // A name that the root exports stands for its module.
    for export in include_str!("../src/lib.rs").split("pub use self::").skip(1) {
        let mut words = export.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let module = words.next().unwrap();
        for name in words.filter(|name| !name.is_empty()) {
            imports.insert(name.to_owned(), [(module.to_owned(), format!("{name} of lib.rs"))].into());
        }
    }
    assert!(imports["status"].contains_key("Choice") && imports["Choice"].contains_key("choice"));
    assert!(imports["machines"].contains_key("spec"), "the sources were not understood");
    let cycle = cycle(imports);
    assert!(cycle.is_empty(), "these imports make a cycle:\n{}", cycle.join("\n"));
}

#[test]
fn a_cycle_is_found_however_it_is_spelled() {
    let sources = [
        ("a", "use crate::b::{Thing, c};", 1),
        ("b", "use crate::{\n    z::{a, y},\n    c,\n};", 1),
        ("c", "// crate::a\nuse super::a;\nfn f() { super::super::d::g() }", 2),
        ("d", "mod tests {\n    use super::a;\n    use crate::b;\n}", 1),
    ];
    let module = |(name, source, depth): (&str, &str, usize)| {
        (name.to_owned(), roots(source, depth).into_iter().map(|other| (other, name.to_owned())).collect())
    };
    assert_eq!(cycle(sources.map(module).into()), ["b imports c", "c imports d", "d imports b"]);
}
