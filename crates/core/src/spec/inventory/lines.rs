//! An Ansible INI inventory, or an MPI hostfile, which is one without groups.

use super::{Inventory, Variables, with_slurm_ranges};
use crate::Problem;

pub(super) fn parse(text: &str) -> Result<Inventory, Problem> {
    let is_said = |line: &&str| !line.is_empty() && !line.starts_with(['#', ';']);
    let lines = text.lines().map(str::trim).enumerate().filter(|(_, line)| is_said(line));
    let is_ansibles = lines.clone().map(|(_, line)| uncommented(line)).any(|line| {
        header(line).is_some() || line.contains("ansible_") && line.contains('=') || with_slurm_ranges(line) != line
    });
    let mut inventory = Inventory::default();
    let (mut group, mut part) = ("ungrouped", "");
    for (index, line) in lines {
        let line = uncommented(line);
        let read = match (header(line), part) {
            (Some(header), _) => {
                (group, part) = header.split_once(':').unwrap_or((header, ""));
                inventory.group(group);
                Ok(())
            }
            (None, "" | "hosts") => host(&mut inventory, group, line, is_ansibles),
            (None, "vars") => {
                let (key, value) = line.split_once('=').unwrap_or((line, ""));
                let value = value.trim().trim_matches(['"', '\'']);
                inventory.group(group).variables.insert(key.trim().to_lowercase(), value.to_owned());
                Ok(())
            }
            (None, "children") => {
                inventory.group(group).children.push(line.to_owned());
                Ok(())
            }
            _ => Err(Problem::invalid(format!("`:{part}` is no kind of section"), "use :vars or :children")),
        };
        read.map_err(|problem| problem.on(format!("line {}", index + 1)))?;
    }
    Ok(inventory)
}

/// Up to the first `#` outside quotes.
fn uncommented(line: &str) -> &str {
    let mut starts = line.match_indices('#').map(|(at, _)| &line[..at]).take(16);
    starts.find(|start| shlex::split(start).is_some()).unwrap_or(line).trim_end()
}

/// Not `[fd00::1]`.
fn header(line: &str) -> Option<&str> {
    let inside = line.strip_prefix('[')?.strip_suffix(']')?;
    (inside.matches(':').count() < 2).then(|| inside.trim())
}

fn host(inventory: &mut Inventory, group: &str, line: &str, is_ansibles: bool) -> Result<(), Problem> {
    let (mut pattern, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let stray = || {
        let fix = "write one host a line, followed only by settings such as slots=8, with no space around `=`";
        Problem::invalid(format!("`{}` follows the host `{pattern}`", rest.trim()), fix)
    };
    let words = shlex::split(rest).ok_or_else(stray)?;
    // A setting that inspan does not read may be written in any way.
    let is_torn = |word: &String| word.starts_with("ansible_") && !word.contains('=');
    if words.first().is_some_and(|word| !word.contains('=')) || words.iter().any(is_torn) {
        return Err(stray());
    }
    let pairs = words.iter().filter_map(|word| word.split_once('='));
    let mut variables: Variables = pairs.map(|(key, value)| (key.to_lowercase(), value.to_owned())).collect();
    if !is_ansibles {
        let has_slots = ["slots", "max_slots", "max-slots"].iter().any(|key| variables.contains_key(*key));
        if !has_slots && !pattern.contains('@') {
            pattern = without_slots(pattern)?;
        }
        // As MPI's launchers spell them.
        for (theirs, ansibles) in [("port", "ansible_port"), ("user", "ansible_user"), ("username", "ansible_user")] {
            let value = variables.remove(theirs);
            variables.extend(value.map(|value| (ansibles.to_owned(), value)));
        }
    }
    inventory.add(group, pattern, &variables)
}

/// `host:N` gives a number of slots to MPICH and Intel MPI, and a port to Ansible.
fn without_slots(pattern: &str) -> Result<&str, Problem> {
    let counted = pattern.rsplit_once(':').filter(|(name, _)| !name.contains(':') || name.ends_with(']'));
    let Some((name, number)) = counted.and_then(|(name, number)| Some((name, number.parse::<u16>().ok()?))) else {
        return Ok(pattern);
    };
    match number {
        22 | 1024.. => Ok(pattern),
        ..22 | 32 | 64 | 128 | 256 => Ok(name),
        _ => Err(Problem::invalid(
            format!("in `{pattern}`, {number} may be a number of slots or an SSH port"),
            format!("write `{name} slots={number}`, or `{name} port={number}`"),
        )),
    }
}
