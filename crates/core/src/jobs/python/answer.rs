//! What uv prints while it builds, and what a user can do about a failure.

use crate::{Code, Problem, printable, quote};

const REASON_LINES: usize = 30;

/// Whether the line says how far the work is.
pub fn is_progress(line: &str) -> bool {
    let words = ["Resolved ", "Downloading ", "Building ", "Updating ", "Installed ", "Waiting for "];
    words.iter().any(|word| line.trim_start().starts_with(word))
}

/// Why `file` gave no environment. `ray` is the cluster's version, where the job joins one.
pub fn refusal(file: &str, said: &[String], ray: Option<&str>) -> Problem {
    let is_chatter = |line: &str| {
        let words = ["Using ", "Creating virtual", "Activate with", "Downloaded ", "Prepared ", "Built "];
        line.trim().is_empty() || is_progress(line) || words.iter().any(|word| line.trim_start().starts_with(word))
    };
    let lines: Vec<String> =
        said.iter().filter(|line| !is_chatter(line)).map(|line| line.chars().take(2000).collect()).collect();
    // A failed build has its name at the top, and its reason at the end of a compiler's output.
    let cut = lines.len().saturating_sub(REASON_LINES);
    let kept = lines.iter().enumerate().filter(|(index, _)| *index < 3 || *index >= cut).map(|(_, line)| &**line);
    let reason = printable(&kept.collect::<Vec<_>>().join("\n"));
    // Whatever its name here, it has this one there.
    let reason = reason.replace("`requirements.txt`", &format!("`{file}`"));
    let (code, fix) = advice(file, &reason, ray);
    Problem::new(code, format!("no environment can be built from {file}:\n{reason}"), fix)
}

fn advice(file: &str, reason: &str, ray: Option<&str>) -> (Code, String) {
    let says = |words: &[&str]| words.iter().any(|word| reason.contains(word));
    let usage = |fix: &str| (Code::InvalidValue, fix.to_owned());
    match ray {
        _ if says(&["No space left", "quota exceeded"]) => {
            (Code::CommandFailed, "make room in the folder of the cluster's jobs".to_owned())
        }
        _ if says(&["needs to be updated"]) => {
            let folder = file.rsplit_once('/').map_or(".", |(folder, _)| folder);
            usage(&format!("bring the lock up to date with `uv lock --project {}`", quote(folder)))
        }
        _ if says(&["401 Unauthorized", "403 Forbidden"]) => {
            usage("give the index its credentials in its URL, as in https://USER:${TOKEN}@HOST/simple")
        }
        _ if says(&["python-build-standalone", "No interpreter found", "No download found"]) => {
            usage("ask for a Python that the nodes have, in .python-version and requires-python")
        }
        _ if says(&["error sending request", "Request failed after", "network timeout", "Could not resolve host"]) => {
            (Code::Unreachable, "check that the cluster or this machine reaches that address, and try again".to_owned())
        }
        Some(ray) if says(&[&format!("ray=={ray}")]) => {
            usage(&format!("allow ray=={ray}, which the cluster runs, or give the cluster another Ray"))
        }
        Some(_) if says(&["incompatible with the project's Python requirement"]) => {
            usage("allow the Python of the cluster's Ray in requires-python, or give Ray another Python")
        }
        _ if says(&["unsafe-best-match"]) => {
            usage("if you trust every index, add `-e UV_INDEX_STRATEGY=unsafe-best-match`")
        }
        _ if says(&["Distribution not found at", "relative URL without a base"]) => {
            usage("an absolute path is looked for on the cluster; write a relative one for a file of this machine")
        }
        _ if says(&["Failed to build"]) => {
            usage("choose a version that has a wheel, or give the nodes what its build needs")
        }
        _ => usage(&format!("correct {file}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_failure_keeps_its_name_and_its_end() {
        let mut said = vec!["Resolved 3 packages in 9ms".to_owned(), "error: Failed to build `slow==1`".to_owned()];
        said.extend((0..500).map(|number| format!("gcc line {number}")));
        let Problem { cause, fix, .. } = refusal("r.txt", &said, None);
        assert!(cause.contains(":\nerror: Failed to build `slow==1`\n") && cause.ends_with("gcc line 499"), "{cause}");
        assert!(cause.lines().count() < 40 && fix.contains("has a wheel"));
    }
}
