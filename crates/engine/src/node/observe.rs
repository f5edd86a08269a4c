//! Puts the planner's queries to a node, all in one exchange.

use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::machines::plan::{FileState, Observation, Query, UnitState};
use inspan_core::{Code, Problem, join};

use super::Connection;

impl Connection {
    pub async fn observe(&mut self, queries: &[Query]) -> Result<Observation, Problem> {
        let paths =
            queries.iter().filter_map(|query| if let Query::File { path, .. } = query { Some(path) } else { None });
        let questions = queries.iter().enumerate().map(|(index, query)| question(index, query));
        let lines: Vec<String> = [format!("glance_at_files {}", join(paths))].into_iter().chain(questions).collect();
        let output = self.ask("look at its files and services", &lines.join("\n")).await?;
        let mut observation = Observation::default();
        for line in output.lines() {
            let words: Vec<&str> = line.split(' ').collect();
            let Some(query) = words[0].parse().ok().and_then(|index: usize| queries.get(index)) else { continue };
            // Taking a file for absent would have it replaced.
            record(query, &words[1..], &mut observation).ok_or_else(|| {
                Problem::new(Code::Unreadable, "its answer about a file cannot be decoded", "run the command again")
                    .on(&self.host)
            })?;
        }
        Ok(observation)
    }
}

/// The answer is a line that starts with `index`.
fn question(index: usize, query: &Query) -> String {
    let label = &index.to_string();
    match query {
        Query::Packages(names) => format!("observe_packages {label} {}", join(names)),
        Query::File { path, owner, known, secret } => {
            let known = if *secret { "secret" } else { known.as_deref().unwrap_or_default() };
            join(["observe_file", label, path, owner, known])
        }
        Query::Unit(name) => join(["observe_unit", label, name]),
        Query::Command { script, .. } => format!("observe_command {label} {}", script.command_line()),
    }
}

fn record(query: &Query, answer: &[&str], observation: &mut Observation) -> Option<()> {
    match (query, answer) {
        (Query::Packages(_), names) => observation.installed.extend(names.iter().map(|name| (*name).to_owned())),
        (Query::File { path, .. }, [digest, mode, owner, rest @ ..]) => {
            let content = match rest.first() {
                Some(encoded) => Some(BASE64_STANDARD.decode(encoded.strip_prefix(':')?).ok()?),
                None => None,
            };
            let mode = u32::from_str_radix(mode, 8).ok()?;
            let state = FileState { digest: (*digest).to_owned(), mode, owner: (*owner).to_owned(), content };
            observation.files.insert(path.clone(), state);
        }
        (Query::Unit(name), [enabled, active]) => {
            let enabled = matches!(*enabled, "enabled" | "static" | "alias" | "generated" | "indirect");
            observation.units.insert(name.clone(), UnitState { active: *active == "active", enabled });
        }
        (Query::Command { id, .. }, _) => drop(observation.satisfied.insert(id.clone())),
        _ => return None,
    }
    Some(())
}
