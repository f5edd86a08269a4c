//! A report as plain text. Its length depends on the number of checks, not of nodes.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use crate::{Choice, counted};

use super::{Finding, Report, Scope, Verdict, abridged};

const MOST_LINES_A_CHECK: usize = 6;

/// A measurement, to about three digits.
pub fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0, 0.1].iter().take_while(|step| value < **step && value > 0.0).count();
    format!("{value:.decimals$}")
}

impl Finding {
    /// Its detail, which says so if the GPUs are simulated.
    pub(crate) fn described(&self) -> String {
        let simulated = if self.simulated && !self.detail.ends_with("(simulated)") { " (simulated)" } else { "" };
        format!("{}{simulated}", self.detail)
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let width = self.results.iter().map(|finding| finding.check.len()).max().unwrap_or(0);
        let mut checks: Vec<&[Finding]> = self.results.chunk_by(|a, b| a.check == b.check).collect();
        // The worst come last, next to the verdict, where a terminal leaves the reader.
        checks.sort_by_key(|findings| findings.iter().map(|finding| finding.verdict).max());
        for findings in checks {
            write_check(out, findings, width)?;
        }
        write!(out, "\nVerdict: {}", self.verdict.word())?;
        if !self.only.is_empty() {
            write!(out, ", for {} only", abridged(&self.only))?;
        }
        if !self.suspects.is_empty() {
            write!(out, "\nSuspects: {}", abridged(&self.suspects))?;
        }
        let links: BTreeSet<String> = self.failures(Scope::Link).map(|finding| finding.nodes.join(" and ")).collect();
        if !links.is_empty() {
            let shown: Vec<&str> = links.iter().take(MOST_LINES_A_CHECK).map(String::as_str).collect();
            let more = if links.len() > shown.len() { format!("; ... ({} links)", links.len()) } else { String::new() };
            write!(out, "\nBad links: {}{more}", shown.join("; "))?;
        }
        writeln!(out)
    }
}

fn write_check(out: &mut Formatter, findings: &[Finding], width: usize) -> fmt::Result {
    let has_problem = findings.iter().any(|finding| finding.verdict != Verdict::Pass);
    let shown: Vec<&Finding> =
        findings.iter().filter(|finding| !has_problem || finding.verdict != Verdict::Pass).collect();
    let (first, rest) = shown.split_at(shown.len().min(MOST_LINES_A_CHECK));
    for (place, finding) in first.iter().enumerate() {
        let nodes = match (finding.scope, finding.nodes.is_empty()) {
            (_, true) => String::new(),
            (Scope::Link, _) => format!("between {}: ", finding.nodes.join(" and ")),
            _ => format!("{}: ", abridged(&finding.nodes)),
        };
        let (Finding { verdict, check, .. }, detail) = (finding, finding.described());
        writeln!(out, "{:<7}  {check:<width$}  {nodes}{detail}", verdict.word())?;
        let next_shares_fix = first.get(place + 1).is_some_and(|next| next.fix == finding.fix);
        if let Some(fix) = finding.fix.as_ref().filter(|_| !next_shares_fix) {
            writeln!(out, "{:<7}  {:<width$}  fix: {fix}", "", "")?;
        }
    }
    if !rest.is_empty() {
        writeln!(out, "{:<7}  {:<width$}  and {}; --json has them all", "", "", counted(rest.len(), "more result"))?;
    }
    Ok(())
}
