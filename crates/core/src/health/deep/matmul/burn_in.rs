//! `--burn-in`: the product for a long time, of which the worst round counts, and then the GPUs' quick checks again.

use std::collections::BTreeMap;
use std::time::Duration;

use super::trial::{self, Judged, Trial};
use super::{EARLIER, can_multiply, is_simulated, round};
use crate::health::deep::{DeepContext, Stage};
use crate::health::quick::{self, Fleet, Machine};
use crate::health::round::sections;
use crate::health::{Cluster, Finding, Outputs, Report, Round, Verdict};

const CHECK: &str = "burn-in";
const AFTER: &str = "after-burn-in";
/// Long enough for a GPU to heat up, and short enough that a load which nobody watches ends soon.
const ROUND_SECONDS: u64 = 180;

struct BurnIn {
    nodes: Vec<usize>,
    /// Those that still take load.
    running: Vec<usize>,
    seconds: u64,
    done: u64,
    is_loading: bool,
    worst: Judged,
    /// The first sign of each node's heat under load. It is gone seconds after.
    heat: BTreeMap<usize, Finding>,
    after: Option<Fleet>,
}

pub fn start(context: &DeepContext, report: &mut Report) -> Option<Box<dyn Stage>> {
    let seconds = context.fleet.settings.burn_in?.as_secs().max(1);
    let unstarted =
        report.results.iter().filter(|found| found.check == super::CHECK && found.verdict == Verdict::Unknown);
    let unstarted: Vec<&String> = unstarted.flat_map(|finding| &finding.nodes).collect();
    let is_able =
        |node: &usize| can_multiply(context, *node) && !unstarted.contains(&&context.machine(*node).node.name);
    let (nodes, mut unable): (Vec<usize>, Vec<usize>) =
        context.standing(report, &EARLIER).into_iter().partition(is_able);
    unable.retain(|node| nodes.is_empty() || !context.machine(*node).gpus().is_empty());
    let fix = "it needs whole GPUs, outside MIG, on which `matmul` runs";
    let unloaded = Finding::unknown("no GPU was put under load", fix);
    report.add(CHECK, false, context.names(unable).into_iter().map(|name| unloaded.clone().on([name])));
    let (running, (worst, heat, after)) = (nodes.clone(), Default::default());
    (!nodes.is_empty())
        .then(|| Box::new(BurnIn { nodes, running, seconds, done: 0, is_loading: true, worst, heat, after }) as _)
}

impl BurnIn {
    fn cluster(&self, context: &DeepContext) -> Cluster {
        let nodes = self.nodes.iter().map(|node| context.machine(*node).node.clone()).collect();
        Cluster { nodes, ..context.fleet.cluster.clone() }
    }

    fn record_load(&mut self, context: &DeepContext, outputs: &Outputs) {
        let trial = Trial::read(context, &self.running, outputs);
        // It may be only the connection. A node that has died or rebooted fails afterwards.
        let silence = |why: &str| Finding::unknown(format!("the load was cut short: {why}"), "run it again");
        let badness = |finding: &Finding| (finding.verdict, -finding.measured.unwrap_or(0.0));
        for (gpu, finding) in trial.judge(context, silence) {
            if self.worst.get(&gpu).is_none_or(|worst| badness(&finding) > badness(worst)) {
                self.worst.insert(gpu, finding);
            }
        }
        for &node in &self.running {
            let Ok(said) = sections(outputs, context.machine(node).name()) else { continue };
            let loaded = Machine::new(context.machine(node).node.clone(), said);
            if let Some(heat) =
                quick::throttle::judge(&loaded, context.fleet).filter(|heat| heat.verdict == Verdict::Warn)
            {
                self.heat.entry(node).or_insert(heat);
            }
        }
        self.running.retain(|node| trial.can_go_on(*node));
        self.done += 1;
    }

    /// What the load brought out: the findings that the first quick check did not have.
    fn news(&self, context: &DeepContext, after: &Fleet, before: &Report) -> Vec<Finding> {
        let mut again = Report::empty();
        quick::judge(after, &mut again);
        again.results.retain(|finding| finding.check == "probe" || finding.check.starts_with("gpu-"));
        let hot = self
            .heat
            .iter()
            .map(|(node, heat)| Finding { check: "gpu-throttle", ..heat.clone() }.on(context.names([*node])));
        let found = hot.map(|finding| ("under load", finding));
        let found = found.chain(again.results.into_iter().map(|finding| ("after the load", finding)));
        let new = found.filter(|(_, finding)| finding.verdict != Verdict::Pass).filter_map(|(when, mut finding)| {
            for same in before.results.iter().filter(|old| (old.check, &old.detail) == (finding.check, &finding.detail))
            {
                finding.nodes.retain(|node| !same.nodes.contains(node));
            }
            (!finding.nodes.is_empty()).then(|| Finding { detail: format!("{when}: {}", finding.detail), ..finding })
        });
        let has_rebooted = |now: &&Machine| {
            context.fleet.machines.iter().any(|then| then.name() == now.name() && then.fact("boot") != now.fact("boot"))
        };
        let fix = "read `journalctl -k -b -1` there, and have its power supplies checked";
        let reboot = Finding { check: AFTER, ..Finding::fail("it has rebooted since the check began", fix) };
        new.chain(after.machines.iter().filter(has_rebooted).map(|machine| reboot.clone().on([machine.name()])))
            .collect()
    }
}

impl Stage for BurnIn {
    fn plan(&mut self, context: &DeepContext) -> Option<Round> {
        let rounds = self.seconds.div_ceil(ROUND_SECONDS);
        self.is_loading = self.done < rounds && !self.running.is_empty();
        if self.is_loading {
            // Of equal length, since a short last one would be noisy.
            let seconds = (self.seconds + self.done) / rounds;
            let title = format!("Burning in, round {} of {rounds}", self.done + 1);
            return Some(round(context, title, &self.running, seconds as u32, true));
        }
        let again = || quick::round(&self.cluster(context), context.fleet.limits());
        self.after.is_none().then(|| Round { title: "Checking the GPUs again".into(), ..again() })
    }

    fn record(&mut self, context: &DeepContext, outputs: &Outputs) {
        if self.is_loading {
            self.record_load(context, outputs);
        } else {
            self.after =
                Some(Fleet::new(self.cluster(context), context.fleet.settings.clone(), outputs, Duration::ZERO));
        }
    }

    fn conclude(&self, context: &DeepContext, report: &mut Report) {
        let simulated = is_simulated(context);
        let news = self.after.as_ref().map(|after| self.news(context, after, report)).unwrap_or_default();
        let lasted = |finding: Finding| match finding.verdict {
            Verdict::Pass => Finding {
                detail: format!("in the worst round of {} s of load, {}", self.seconds, finding.detail),
                ..finding
            },
            _ => finding,
        };
        report.add(CHECK, simulated, trial::by_node(context, &self.worst).into_iter().map(lasted));
        let mut unchanged = context.names(self.nodes.iter().copied());
        unchanged.retain(|name| !news.iter().any(|finding| finding.nodes.contains(name)));
        let pass = Finding::pass("the GPUs' quick checks show nothing new");
        report.add(AFTER, simulated, unchanged.into_iter().map(|name| pass.clone().on([name])));
        for same in crate::group::alike(news, |a, b| a.check == b.check) {
            report.add(same[0].check, simulated, same);
        }
    }
}
