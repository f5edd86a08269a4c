//! What the GPUs made of one round of products, and the judgement of each.

use std::collections::BTreeMap;

use crate::counted;
use crate::health::deep::{DeepContext, median};
use crate::health::parse::last_words;
use crate::health::parse::matmul::{self, Outcome};
use crate::health::quick::{Machine, worst};
use crate::health::report::{figure, merged_if_all_fail};
use crate::health::{Finding, Outputs, Verdict};

const UNIT: &str = "TFLOPS";
const FAULTY: &str = "keep jobs off it, run `dcgmi diag -r 3`, and ask your provider to replace the GPU";
const SLOW: &str = "see its clocks, power limit and heat in `nvidia-smi -q`, and run `dcgmi diag -r 3`";
const INSTALL: &str = "it needs python3, a cuBLAS that suits the driver, and free GPUs; on your own machines, \
    `--install-probe` brings cuBLAS, and elsewhere PyTorch or the CUDA toolkit does";

/// By node and the GPU's bus, which is empty for what concerns the whole node.
pub type Judged = BTreeMap<(usize, String), Finding>;

/// By node: what its GPUs did, or why it gave no answer.
#[derive(Default)]
pub struct Trial(BTreeMap<usize, Result<Gpus, String>>);

struct Gpus {
    outcomes: BTreeMap<String, Outcome>,
    /// Why there may be none.
    trouble: Option<String>,
}

impl Trial {
    pub fn read(context: &DeepContext, nodes: &[usize], outputs: &Outputs) -> Self {
        let gpus = |node: usize| {
            let ran = context.ran(node, outputs, "matmul")?;
            let trouble = ran.trouble("python3").map(|why| last_words(why.trim_start_matches("python3: ")));
            Ok(Gpus { outcomes: matmul::parse(&ran.text), trouble })
        };
        Self(nodes.iter().map(|node| (*node, gpus(*node))).collect())
    }

    /// Takes in a repeat. The better speed counts, since noise only ever slows; but a fault is never forgotten.
    pub fn improve(&mut self, repeat: Self) {
        for (node, again) in repeat.0 {
            match (self.0.get_mut(&node), again) {
                (Some(Ok(first)), Ok(again)) => again.outcomes.into_iter().for_each(|(bus, outcome)| {
                    let rank = |outcome: &Outcome| match outcome {
                        Outcome::Unstarted(_) => 0.0,
                        Outcome::Done { tflops, .. } => *tflops,
                        Outcome::Faulty(_) => f64::INFINITY,
                    };
                    if first.outcomes.get(&bus).is_none_or(|earlier| rank(&outcome) > rank(earlier)) {
                        first.outcomes.insert(bus, outcome);
                    }
                }),
                (_, again) => drop(self.0.insert(node, again)),
            }
        }
    }

    fn outcomes(&self, node: usize) -> impl Iterator<Item = &Outcome> {
        self.0.get(&node).into_iter().flatten().flat_map(|gpus| gpus.outcomes.values())
    }

    fn is_faulty(&self, node: usize) -> bool {
        self.outcomes(node).any(|outcome| matches!(outcome, Outcome::Faulty(_)))
    }

    /// Whether more load could show more of this node.
    pub fn can_go_on(&self, node: usize) -> bool {
        !self.is_faulty(node) && self.outcomes(node).any(|outcome| matches!(outcome, Outcome::Done { .. }))
    }

    /// The nodes that fail in a way that a repeat could clear.
    pub fn doubtful(&self, context: &DeepContext) -> Vec<usize> {
        let judged = self.judge(context, |why| Finding::fail(why, ""));
        let failing = judged.iter().filter(|(_, finding)| finding.verdict == Verdict::Fail);
        let mut nodes: Vec<usize> = failing.map(|((node, _), _)| *node).filter(|node| !self.is_faulty(*node)).collect();
        nodes.dedup();
        nodes
    }

    /// The median speed of each model that several GPUs have. Another cuBLAS may be slower on the same hardware.
    fn medians<'a>(&'a self, context: &'a DeepContext) -> BTreeMap<(&'a str, &'a str), f64> {
        let mut speeds = BTreeMap::<_, Vec<f64>>::new();
        for (node, gpus) in &self.0 {
            for (bus, outcome) in gpus.iter().flat_map(|gpus| &gpus.outcomes) {
                if let Outcome::Done { tflops, library } = outcome {
                    speeds.entry((identify(context.machine(*node), bus).1, &**library)).or_default().push(*tflops);
                }
            }
        }
        let several = speeds.into_iter().filter(|(_, speeds)| speeds.len() > 1);
        several.filter_map(|(kind, speeds)| Some((kind, median(speeds)?))).collect()
    }

    /// `silence` judges a node that gave no answer.
    pub fn judge(&self, context: &DeepContext, silence: impl Fn(&str) -> Finding) -> Judged {
        let (medians, mut judged) = (self.medians(context), Judged::new());
        for (node, gpus) in &self.0 {
            let machine = context.machine(*node);
            let whole = gpus.as_ref().map_or_else(|why| Some(silence(why)), |gpus| gpus.missing(machine));
            judged.extend(whole.map(|finding| ((*node, String::new()), finding)));
            for (bus, outcome) in gpus.iter().flat_map(|gpus| &gpus.outcomes) {
                let (name, model) = identify(machine, bus);
                let finding = match outcome {
                    Outcome::Done { tflops, library } => {
                        speed(&name, *tflops, medians.get(&(model, &**library)), context.floors().matmul_share)
                    }
                    Outcome::Faulty(why) => Finding::fail(format!("{name}: {why}"), FAULTY),
                    Outcome::Unstarted(why) => unstarted(why),
                };
                judged.insert((*node, bus.clone()), finding);
            }
        }
        judged
    }
}

impl Gpus {
    fn missing(&self, machine: &Machine) -> Option<Finding> {
        // A job may have only some of the GPUs that nvidia-smi shows.
        let due = machine.gpus().len().min(machine.node.gpus.map_or(usize::MAX, |gpus| gpus as usize));
        let few = format!("the product ran on {} of {}", self.outcomes.len(), counted(due, "GPU"));
        (self.outcomes.len() < due).then(|| match &self.trouble {
            Some(why) => unstarted(why),
            None => Finding::unknown(few, "see whether CUDA_VISIBLE_DEVICES hides the others"),
        })
    }
}

fn unstarted(why: &str) -> Finding {
    Finding::unknown(format!("the product did not run: {why}"), INSTALL)
}

/// A GPU's name, by its place in nvidia-smi, and its model. CUDA numbers only those that it may see.
fn identify<'a>(machine: &'a Machine, bus: &str) -> (String, &'a str) {
    let is_it = |own: &str| own.trim_start_matches('0').eq_ignore_ascii_case(bus.trim_start_matches('0'));
    match machine.gpus().iter().enumerate().find(|(_, gpu)| is_it(&gpu.bus)) {
        Some((index, gpu)) => (format!("GPU {index} ({bus})"), gpu.name()),
        None => (format!("the GPU at {bus}"), machine.model().unwrap_or_default()),
    }
}

fn speed(name: &str, tflops: f64, usual: Option<&f64>, share: f64) -> Finding {
    let Some(&usual) = usual else {
        let detail = format!("{name} got every value right, at {} {UNIT}; it has no peer to compare", figure(tflops));
        return Finding::pass(detail).figures(tflops, None, UNIT);
    };
    let floor = usual * share;
    let against = format!("{UNIT}; the floor is {} ({:.0}% of what peers reach)", figure(floor), share * 100.0);
    // One figure for all that pass, so that they fold into one result.
    match tflops >= floor {
        true => Finding::pass(format!("every value is right; median {} {against}", figure(usual)))
            .figures(usual, floor, UNIT),
        false => Finding::fail(format!("{name}: {} {against}", figure(tflops)), SLOW).figures(tflops, floor, UNIT),
    }
}

/// One finding a node.
pub fn by_node(context: &DeepContext, judged: &Judged) -> Vec<Finding> {
    let of = |node: usize| {
        let own = judged.range((node, String::new())..(node + 1, String::new()));
        Some(worst(own.map(|(_, finding)| finding.clone()))?.on(context.names([node])))
    };
    let findings = context.nodes().filter_map(of).collect();
    // What fails on every GPU is likelier the software.
    if judged.values().all(|finding| finding.verdict == Verdict::Fail) {
        merged_if_all_fail(findings)
    } else {
        findings
    }
}
