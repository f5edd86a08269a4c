//! Generates `docs/reference.md` from the schema. With `INSPAN_TEST_UPDATE` set, the test writes it.

use inspan_test_support::{User, repository};
use serde_json::Value;

const INTRODUCTION: &str = "# File reference

Every key of [the cluster file](cluster-file.md), generated from `inspan schema`. `[]` stands for each entry of a list, and `*` for
a name of your own.
";

#[test]
fn the_reference_is_what_the_schema_says() {
    let schema = User::new().inspan(&["schema"]).exits(0).json();
    let mut tables: Vec<(String, String)> = Vec::new();
    for (path, row) in rows(&schema, &schema, "") {
        let parts: Vec<&str> = path.split('.').collect();
        let title = match parts[..] {
            ["target", target, _, ..] => format!("`target.{target}`"),
            [section @ ("check" | "slurm" | "ray" | "kubernetes" | "slinky" | "build"), _, ..] => {
                format!("`{section}`")
            }
            _ => "The cluster".to_owned(),
        };
        let inner = path.strip_prefix(&format!("{}.", title.trim_matches('`'))).unwrap_or(&path);
        let line = format!("| `{inner}` | {row} |\n");
        match tables.iter_mut().find(|(own, _)| *own == title) {
            Some((_, lines)) => lines.push_str(&line),
            None => tables.push((title, line)),
        }
    }
    tables.sort_by_key(|(title, _)| (title.starts_with('`'), !title.starts_with("`target")));
    let table = |(title, lines): &(String, String)| {
        format!("\n## {title}\n\n| Key | Value | Meaning |\n|---|---|---|\n{lines}")
    };
    let text = INTRODUCTION.to_owned() + &tables.iter().map(table).collect::<String>();

    let path = repository("docs/reference.md");
    if std::env::var_os("INSPAN_TEST_UPDATE").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "run `INSPAN_TEST_UPDATE=1 cargo test --test docs`");
}

/// The path of each key under `node`, with the other cells of its row.
fn rows(schema: &Value, node: &Value, prefix: &str) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for (key, property) in node["properties"].as_object().into_iter().flatten() {
        let (path, own) = (format!("{prefix}{key}"), resolved(schema, property));
        let meaning = property["description"].as_str().or(own["description"].as_str()).unwrap_or_default();
        let default = match &property["default"] {
            _ if node["required"].as_array().is_some_and(|keys| keys.contains(&key.as_str().into())) => {
                " Required.".into()
            }
            Value::Null | Value::Object(_) => String::new(),
            value => format!(" Default: {value}."),
        };
        let meaning = format!("{meaning}{default}").replace('\n', " ").replace('|', "\\|");
        all.push((path.clone(), format!("{} | {}", kind(schema, own), meaning.trim())));
        for (inner, mark) in [(own, ""), (&own["items"], "[]"), (&own["additionalProperties"], ".*")] {
            all.extend(rows(schema, resolved(schema, inner), &format!("{path}{mark}.")));
        }
    }
    all
}

fn resolved<'a>(schema: &'a Value, node: &'a Value) -> &'a Value {
    match (node["$ref"].as_str(), node["anyOf"].as_array().map(Vec::as_slice)) {
        (Some(reference), _) => schema.pointer(&reference[1..]).unwrap(),
        (_, Some([only, other])) if other["type"] == "null" => resolved(schema, only),
        _ => node,
    }
}

fn kind(schema: &Value, node: &Value) -> String {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
    let word = |name: &Value| match name.as_str()? {
        "string" => Some("text"),
        "integer" | "number" => Some("number"),
        "boolean" => Some("true or false"),
        "array" => Some("list"),
        "object" => Some("mapping"),
        _ => None,
    };
    let mut words: Vec<String> = match (&node["enum"], &node["anyOf"]) {
        (Value::Array(choices), _) => choices.iter().filter_map(|one| Some(format!("`{}`", one.as_str()?))).collect(),
        (_, Value::Array(forms)) => forms.iter().map(|form| kind(schema, resolved(schema, form))).collect(),
        _ => list(&node["type"]).iter().filter_map(word).map(str::to_owned).collect(),
    };
    words.retain(|word| !word.is_empty());
    words.dedup();
    words.join(", ")
}
