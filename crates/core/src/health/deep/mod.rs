//! The deep check: stages that run one after another, each on the nodes that the earlier ones left in good standing.

mod collectives;
mod context;
mod cuda;
mod dcgm;
mod each_node;
mod groups;
mod matmul;
mod pairs;
mod rdma;
mod search;
#[cfg(test)]
mod simulations;
mod tcp;

use std::time::Duration;

use crate::Script;

use self::context::{DeepContext, Tools};
use crate::health::quick::Fleet;
use crate::health::{Finding, Outputs, Point, Report, Round};

/// Sets a stage up. It gives none if the stage does not apply, or has been reported as impossible.
type Start = fn(&DeepContext, &mut Report) -> Option<Box<dyn Stage>>;

const START: &str = "repair that program; for a collective, `--install-probe` sets up another";

const ALL: &[Start] = &[
    cuda::start,
    dcgm::start,
    matmul::start,
    tcp::start,
    rdma::start,
    collectives::within_nodes,
    collectives::between_pairs,
    collectives::within_domains,
    collectives::across_all,
    matmul::burn_in,
];

trait Stage: Send + Sync {
    /// The next round, or none when the stage is ready to conclude.
    fn plan(&mut self, context: &DeepContext) -> Option<Round>;
    fn record(&mut self, context: &DeepContext, outputs: &Outputs);
    fn conclude(&self, context: &DeepContext, report: &mut Report);
}

/// A way to measure a group of nodes. Nodes are places in [`Fleet::machines`].
trait Gauge: Send + Sync {
    /// The script that measures all these groups at once, and the seconds that it may take.
    fn script(&self, context: &DeepContext, groups: &[Vec<usize>]) -> (Script, u32);
    fn read(&self, context: &DeepContext, group: &[usize], outputs: &Outputs) -> Result<Reading, String>;
}

/// What a stage that measures is called, and how it judges.
struct Test {
    check: &'static str,
    title: &'static str,
    unit: &'static str,
    fix: &'static str,
    simulated: bool,
    /// The share of what peers reach that passes.
    peer_share: f64,
    /// Set if healthy nodes may be unable to run it at all: why, and what to do.
    excuse: Option<(&'static str, &'static str)>,
    gauge: Box<dyn Gauge>,
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Reading {
    /// What is judged. 0 when there is a fault.
    value: f64,
    /// Why there is no value.
    fault: Option<String>,
    corrupt: bool,
    /// The program did not get as far as the hardware, so the fault is nothing against that.
    unstarted: bool,
    /// The slowest part, such as a port.
    weakest: Option<String>,
    points: Vec<Point>,
}

impl Reading {
    fn of(value: f64) -> Self {
        Self { value, ..Self::default() }
    }

    fn failed(fault: String) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }

    fn unstarted(why: String) -> Self {
        Self { unstarted: true, ..Self::failed(why) }
    }

    /// The finding of a program that did not start.
    fn excused(&self) -> Option<Finding> {
        let why = self.fault.as_ref().filter(|_| self.unstarted)?;
        Some(Finding::unknown(format!("the test did not start: {why}"), START))
    }

    fn reaches(&self, floor: f64) -> bool {
        self.fault.is_none() && self.value >= floor
    }

    /// Takes in a repeat. The better one counts, since noise only ever slows; but damaged data is never forgotten.
    fn improve(&mut self, repeat: Self) {
        if !self.corrupt && (repeat.corrupt || repeat.value > self.value || self.unstarted) {
            *self = repeat;
        }
    }

    fn describe(&self, unit: &str) -> String {
        let weakest = self.weakest.as_ref().map(|part| format!(" on {part}")).unwrap_or_default();
        self.fault.clone().unwrap_or_else(|| format!("{} {unit}{weakest}", crate::health::report::figure(self.value)))
    }
}

impl Test {
    fn read(&self, context: &DeepContext, group: &[usize], outputs: &Outputs) -> Reading {
        self.gauge.read(context, group, outputs).unwrap_or_else(Reading::failed)
    }

    fn round(&self, context: &DeepContext, groups: &[Vec<usize>], note: &str) -> Round {
        let (script, seconds) = self.gauge.script(context, groups);
        context.round(format!("{}{note}", self.title), groups.iter().flatten().copied(), script, seconds)
    }
}

/// The upper of two middles, so that one bad node of two does not set the standard.
fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

pub struct Stages {
    waiting: std::slice::Iter<'static, Start>,
    current: Option<Box<dyn Stage>>,
    /// What each node has installed. A round of its own finds out, before the first stage.
    tools: Option<Vec<Tools>>,
    rounds: u16,
}

impl Stages {
    pub fn none() -> Self {
        Self { waiting: [].iter(), current: None, tools: Some(Vec::new()), rounds: 0 }
    }

    pub fn all() -> Self {
        Self { waiting: ALL.iter(), tools: None, ..Self::none() }
    }

    pub fn record(&mut self, fleet: &Fleet, outputs: &Outputs) {
        match (&self.tools, &mut self.current) {
            (Some(tools), Some(stage)) => stage.record(&DeepContext { fleet, tools, rounds: self.rounds }, outputs),
            _ => self.tools = Some(fleet.machines.iter().map(|machine| Tools::read(machine, outputs)).collect()),
        }
        self.rounds = self.rounds.wrapping_add(1);
    }

    pub fn advance(&mut self, fleet: &Fleet, report: &mut Report) -> Option<Round> {
        let Some(tools) = &self.tools else { return Tools::round(fleet) };
        let context = DeepContext { fleet, tools, rounds: self.rounds };
        if self.rounds == 1 {
            context.report_left_out(report);
        }
        loop {
            if let Some(stage) = &mut self.current {
                if let Some(round) = stage.plan(&context) {
                    return Some(round);
                }
                stage.conclude(&context, report);
                self.current = None;
            }
            self.current = self.waiting.next()?(&context, report);
        }
    }
}

/// For how long a check needs its nodes. The rounds that measure are not known beforehand, so it allows a dozen slow ones.
pub fn time_limit(settings: &crate::health::Settings, is_deep: bool) -> Duration {
    let (thresholds, deep) = (&settings.thresholds, &settings.deep);
    let quick = 300 + 10 * (thresholds.gpu_seconds + thresholds.command_seconds);
    let measuring = 12 * deep.collective_seconds.max(4 * deep.patience_seconds).max(300);
    let testing = dcgm::seconds(deep.dcgm_level) + 2 * deep.matmul_seconds + measuring;
    // Each round of a burn-in has to start, and the quick check follows the last.
    let burning = settings.burn_in.map_or(Duration::ZERO, |time| time + time / 4 + Duration::from_secs(quick.into()));
    Duration::from_secs(quick.into())
        + if is_deep { Duration::from_secs(testing.into()) + burning } else { Duration::ZERO }
}

/// What a script needs beyond its own deadline, to start and to give up.
const SLACK: Duration = Duration::from_secs(75);
