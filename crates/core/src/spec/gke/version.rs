//! Versions of GKE and of NVIDIA's DRA driver, and what follows from them.

use crate::Problem;

use super::machine::Machine;

const CURRENT_GKE: &str = "1.35";
const CURRENT_DRA: &str = "0.4.1";
/// What Google documents for clusters on which DRA is still beta.
const BETA_DRA: &str = "25.3.0-rc.3";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GkeVersion {
    pub text: String,
    /// A patch that is left out means the newest.
    numbers: [u32; 3],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DraVersion {
    pub text: String,
    numbers: [u32; 3],
}

fn numbers(dotted: &str) -> Option<Vec<u32>> {
    dotted.split('.').map(|part| part.parse().ok().filter(|_| !part.starts_with('+'))).collect()
}

impl GkeVersion {
    pub(super) fn for_machine(written: Option<&str>, machine: &Machine) -> Result<Self, Problem> {
        let text = written.unwrap_or(CURRENT_GKE);
        let (dotted, build) = text.split_once("-gke.").map_or((text, None), |(dotted, build)| (dotted, Some(build)));
        let numbers = match (numbers(dotted).as_deref(), build.map(str::parse::<u32>)) {
            (Some(&[1, minor]), None) => [1, minor, u32::MAX],
            (Some(&[1, minor, patch]), None | Some(Ok(_))) => [1, minor, patch],
            _ => {
                let fix = "write one such as \"1.35\" or 1.32.4-gke.1533000";
                return Err(Problem::invalid(format!("`{text}` is not a version of GKE"), fix));
            }
        };
        if numbers < machine.oldest_gke {
            let oldest = machine.oldest_gke.map(|number| number.to_string()).join(".");
            let cause = format!("GKE {text} is too old for {}", machine.name);
            return Err(Problem::invalid(cause, format!("write {oldest} or later, or remove the key")));
        }
        Ok(Self { text: text.to_owned(), numbers })
    }

    pub fn serves_dra(&self) -> bool {
        self.numbers >= [1, 34, 0]
    }

    /// Whether `full`, as in 1.35.1-gke.1000, is one that this version stands for.
    pub fn covers(&self, full: &str) -> bool {
        full.strip_prefix(&self.text).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-']))
    }
}

impl DraVersion {
    /// The chart was renamed when the project moved.
    pub(crate) fn chart(&self) -> &'static str {
        if self.is_from_before_the_move() { "nvidia-dra-driver-gpu" } else { "dra-driver-nvidia-gpu" }
    }

    pub(super) fn choose(written: Option<&str>, machine: &Machine, gke: &GkeVersion) -> Result<Option<Self>, Problem> {
        match (written, &machine.domain) {
            (None, None) => Ok(None),
            (Some(_), None) => Err(Problem::invalid(
                format!("{} has no NVLink between machines, so the DRA driver is not installed", machine.name),
                "remove the key",
            )),
            (_, Some(_)) => {
                Self::parse(written.unwrap_or(if gke.serves_dra() { CURRENT_DRA } else { BETA_DRA })).map(Some)
            }
        }
    }

    fn parse(text: &str) -> Result<Self, Problem> {
        let (dotted, suffix) = text.split_once('-').unwrap_or((text, ""));
        let is_plain = !text.ends_with('-') && suffix.chars().all(|c| c.is_ascii_alphanumeric() || c == '.');
        let numbers = numbers(dotted).and_then(|numbers| numbers.try_into().ok()).filter(|_| is_plain);
        let fix = format!("write it in full, as in {CURRENT_DRA} or {BETA_DRA}");
        let malformed = || Problem::invalid(format!("`{text}` is not a version of the DRA driver's chart"), fix);
        Ok(Self { text: text.to_owned(), numbers: numbers.ok_or_else(malformed)? })
    }

    /// Releases were numbered by year until the project moved, and then began again at 0.4.
    pub fn is_from_before_the_move(&self) -> bool {
        self.numbers[0] == 25
    }

    pub fn speaks_only_beta(&self) -> bool {
        self.is_from_before_the_move() && self.numbers < [25, 3, 2]
    }

    /// No pod of a ComputeDomain starts until `numNodes` nodes have joined it.
    pub fn waits_for_all_nodes(&self) -> bool {
        self.is_from_before_the_move() && self.numbers < [25, 8, 0]
    }
}
