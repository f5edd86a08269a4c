//! A matrix product on every GPU at once, which finds those that compute wrongly or more slowly than their peers.

mod burn_in;
mod trial;

pub use self::burn_in::start as burn_in;
use self::trial::Trial;
use super::{DeepContext, Stage};
use crate::health::round::probe_script;
use crate::health::{Outputs, Report, Round};

const CHECK: &str = "matmul";
/// What a sandbox machine has in place of the program.
pub const SIMULATION: &str = "/usr/local/lib/sandbox/matmul.sh";
/// A node that has failed one of these has shown enough.
const EARLIER: [&str; 5] = ["tools", "gpu-", "cuda", "dcgm", CHECK];

struct Matmul {
    nodes: Vec<usize>,
    trial: Trial,
    rounds: u8,
}

pub fn start(context: &DeepContext, report: &mut Report) -> Option<Box<dyn Stage>> {
    let mut nodes = context.standing(report, &EARLIER);
    nodes.retain(|node| can_multiply(context, *node));
    (context.deep().matmul_seconds > 0).then(|| Box::new(Matmul { nodes, trial: Trial::default(), rounds: 0 }) as _)
}

fn is_simulated(context: &DeepContext) -> bool {
    context.fleet.has_simulated_gpus() && !context.fleet.machines.iter().any(|machine| machine.has_real_gpus())
}

fn can_multiply(context: &DeepContext, node: usize) -> bool {
    match is_simulated(context) {
        true => context.machine(node).is_simulated() && context.tools[node].has("simulated_matmul"),
        false => context.machine(node).has_whole_gpus(),
    }
}

/// With `watches`, the nodes also print their GPUs' state under the load.
fn round(context: &DeepContext, title: String, nodes: &[usize], seconds: u32, watches: bool) -> Round {
    let (deep, watch) = (context.deep(), watches.then(|| context.fleet.limits().gpu_seconds));
    let patience = 4 * deep.patience_seconds;
    let script = probe_script!("matmul.sh")
        .args([seconds, patience, deep.matmul_size])
        .args([&deep.probe, include_str!("../../scripts/matmul.py")])
        .arg(if is_simulated(context) { SIMULATION } else { "" })
        .arg(watch.map(|seconds| seconds.to_string()).unwrap_or_default());
    context.round(title, nodes.iter().copied(), script, seconds + patience.max(watch.unwrap_or(0)))
}

impl Stage for Matmul {
    fn plan(&mut self, context: &DeepContext) -> Option<Round> {
        self.rounds += 1;
        let title = match self.rounds {
            1 => "Multiplying matrices",
            2 => {
                self.nodes = self.trial.doubtful(context);
                "Multiplying matrices, retesting"
            }
            _ => return None,
        };
        let seconds = if is_simulated(context) { 0 } else { context.deep().matmul_seconds };
        (!self.nodes.is_empty()).then(|| round(context, title.into(), &self.nodes, seconds, false))
    }

    fn record(&mut self, context: &DeepContext, outputs: &Outputs) {
        self.trial.improve(Trial::read(context, &self.nodes, outputs));
    }

    fn conclude(&self, context: &DeepContext, report: &mut Report) {
        let silence = |why: &str| crate::health::Finding::fail(why, "check that the node is up");
        report.add(CHECK, is_simulated(context), trial::by_node(context, &self.trial.judge(context, silence)));
    }
}
