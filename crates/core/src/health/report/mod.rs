//! The outcome of a check. The names of the serialized fields are a public interface.

mod names;
mod text;

use std::collections::BTreeMap;

use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};
use utoipa::ToSchema;

pub(crate) use self::names::{abridged, natural};
pub(crate) use self::text::figure;
use crate::health::parse::last_words;

/// Ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Pass,
    Warn,
    Unknown,
    Fail,
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass | Self::Warn => 0,
            Self::Fail => 1,
            Self::Unknown => 3,
        }
    }
}

/// What a finding is about. Only a failure of a node makes a suspect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Each of the nodes named.
    Node,
    /// The path between the two nodes named, each of which works with others.
    Link,
    /// The nodes named, together: none can be singled out.
    Cluster,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[schema(as = CheckResult)]
pub struct Finding {
    pub check: &'static str,
    pub nodes: Vec<String>,
    pub verdict: Verdict,
    pub detail: String,
    pub measured: Option<f64>,
    pub expected: Option<f64>,
    pub simulated: bool,
    /// Of `measured` and `expected`.
    pub unit: Option<&'static str>,
    pub scope: Scope,
    pub fix: Option<String>,
}

impl Finding {
    pub(crate) fn new(verdict: Verdict, detail: impl Into<String>, fix: &str) -> Self {
        Self {
            check: "",
            nodes: Vec::new(),
            verdict,
            detail: detail.into(),
            measured: None,
            expected: None,
            simulated: false,
            unit: None,
            scope: Scope::Node,
            fix: Some(fix.to_owned()),
        }
    }

    pub(crate) fn pass(detail: impl Into<String>) -> Self {
        Self { fix: None, ..Self::new(Verdict::Pass, detail, "") }
    }

    pub(crate) fn warn(detail: impl Into<String>, fix: &str) -> Self {
        Self::new(Verdict::Warn, detail, fix)
    }

    pub(crate) fn unknown(detail: impl Into<String>, fix: &str) -> Self {
        Self::new(Verdict::Unknown, detail, fix)
    }

    pub(crate) fn fail(detail: impl Into<String>, fix: &str) -> Self {
        Self::new(Verdict::Fail, detail, fix)
    }

    pub(crate) fn on<T: Into<String>>(self, nodes: impl IntoIterator<Item = T>) -> Self {
        Self { nodes: nodes.into_iter().map(Into::into).collect(), ..self }
    }

    pub(crate) fn scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    pub(crate) fn figures(self, measured: f64, expected: impl Into<Option<f64>>, unit: &'static str) -> Self {
        Self { measured: Some(measured), expected: expected.into(), unit: Some(unit), ..self }
    }
}

/// What fails on each of several nodes is a fault of something that they share, and taking them away would not help.
pub(crate) fn merged_if_all_fail(findings: Vec<Finding>) -> Vec<Finding> {
    match &findings[..] {
        [first, _, ..] if findings.iter().all(|finding| finding.verdict == Verdict::Fail) => {
            vec![first.clone().on(findings.iter().flat_map(|finding| &finding.nodes)).scope(Scope::Cluster)]
        }
        _ => findings,
    }
}

/// Bus bandwidth by message size, from one run of a collective.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Series {
    pub check: &'static str,
    pub nodes: Vec<String>,
    pub points: Vec<Point>,
    pub simulated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
pub struct Point {
    pub bytes: u64,
    /// In GB/s.
    #[schema(value_type = Option<f64>)]
    pub bus_bandwidth: f64,
}

/// The best that one pair reached in one test.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[schema(as = Pair)]
pub struct PairFigure {
    pub check: &'static str,
    pub nodes: [String; 2],
    #[schema(value_type = Option<f64>)]
    pub measured: f64,
    #[schema(value_type = Option<f64>)]
    pub expected: f64,
    pub unit: &'static str,
    pub verdict: Verdict,
    pub simulated: bool,
}

/// Something that Slurm, Kubernetes or Ray holds against a node, or with no node against the cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Complaint {
    pub node: Option<String>,
    pub text: String,
}

/// `Display` gives the plain text.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Report {
    pub verdict: Verdict,
    /// The nodes that were chosen with `-w`. Unless it is empty, the verdict is not the cluster's.
    pub only: Vec<String>,
    pub suspects: Vec<String>,
    pub results: Vec<Finding>,
    pub series: Vec<Series>,
    pub pairs: Vec<PairFigure>,
}

impl Report {
    pub(crate) fn empty() -> Self {
        Self {
            verdict: Verdict::Unknown,
            only: vec![],
            suspects: vec![],
            results: vec![],
            series: vec![],
            pairs: vec![],
        }
    }

    /// Adds the stack's own view: its complaints, or why it could not be asked.
    pub fn with_stack(mut self, view: Result<Vec<Complaint>, String>) -> Self {
        const FIX: &str = "see `inspan status` and `inspan diagnose`";
        let finding = |Complaint { node, text }| {
            let scope = if Option::is_some(&node) { Scope::Node } else { Scope::Cluster };
            Finding::fail(last_words(&text), FIX).on(node).scope(scope)
        };
        let findings = match view {
            Ok(complaints) if complaints.is_empty() => vec![Finding::pass("the stack has no complaint")],
            Ok(complaints) => complaints.into_iter().map(finding).collect(),
            Err(why) => vec![Finding::unknown(format!("the stack could not be asked: {}", last_words(&why)), FIX)],
        };
        self.add("stack", false, findings);
        self
    }

    /// Adds the findings of one check, folding together the nodes that have the same one.
    pub(crate) fn add(&mut self, check: &'static str, simulated: bool, findings: impl IntoIterator<Item = Finding>) {
        let mut folded: Vec<Finding> = Vec::new();
        let mut places = BTreeMap::new();
        for finding in findings {
            let figures = [finding.measured, finding.expected].map(|value| value.map(f64::to_bits));
            let apart = (finding.scope != Scope::Node).then_some(folded.len());
            let place =
                *places.entry((finding.verdict, finding.detail.clone(), figures, apart)).or_insert(folded.len());
            match folded.get_mut(place) {
                Some(same) => same.nodes.extend(finding.nodes),
                None => folded.push(Finding { check, simulated, ..finding }),
            }
        }
        folded.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
        self.results.extend(folded);
        self.verdict = self.results.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Unknown);
        self.suspects = self.failures(Scope::Node).flat_map(|finding| finding.nodes.clone()).collect();
        self.suspects.sort_by(|a, b| natural(a).cmp(&natural(b)));
        self.suspects.dedup();
    }

    pub fn failures(&self, scope: Scope) -> impl Iterator<Item = &Finding> {
        self.results.iter().filter(move |finding| finding.verdict == Verdict::Fail && finding.scope == scope)
    }
}
