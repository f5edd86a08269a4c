//! Progress at a terminal or a pipe: a live line on the first, plain lines on both.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use inspan_core::group::FEW;
use inspan_core::{Event, Preview, Subject, hostlist};
use inspan_engine::{Approver, Reporter};

use crate::output::{indented, tell};

const FAILURES_TOLD: usize = 3;
const TICK: Duration = Duration::from_millis(100);

pub struct Terminal {
    /// Draws nothing unless stderr is a terminal.
    live: ProgressBar,
    start: Instant,
    assume_yes: bool,
    steps: Mutex<Steps>,
}

#[derive(Default)]
struct Steps {
    resources: BTreeMap<String, Tally>,
    running: BTreeMap<Subject, String>,
    drawn: Option<Instant>,
    /// What was said once already. Five hundred nodes tend to say the same.
    said: BTreeSet<String>,
}

/// How one resource stands on its nodes.
#[derive(Default)]
struct Tally {
    left: usize,
    succeeded: Vec<Subject>,
    /// The first few are told at once, and the others together at the end.
    failed: Vec<Subject>,
}

impl Terminal {
    pub fn new(assume_yes: bool) -> Self {
        let live = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_style(style(false));
        Self { live, start: Instant::now(), assume_yes, steps: Mutex::default() }
    }

    /// With no live line, for when a job's own output has the screen.
    pub fn plain() -> Self {
        let terminal = Self::new(false);
        terminal.live.set_draw_target(ProgressDrawTarget::hidden());
        terminal
    }

    pub fn is_interactive() -> bool {
        std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
    }

    fn line(&self, text: &str) {
        let seconds = self.start.elapsed().as_secs_f64();
        self.live.suspend(|| tell(format_args!("[{seconds:5.1}s] {}", text.trim_end())));
    }

    fn ended(&self, steps: &mut Steps, node: Subject, resource: &str, succeeded: bool) {
        self.live.inc(1);
        if steps.running.get(&node).is_some_and(|running| running == resource) {
            steps.running.remove(&node);
        }
        let Some(tally) = steps.resources.get_mut(resource) else { return };
        tally.left = tally.left.saturating_sub(1);
        tally.succeeded.extend(succeeded.then_some(node));
        if tally.left > 0 {
            return;
        }
        let is_milestone = !resource.starts_with("file:") && !resource.starts_with("block:");
        if !tally.succeeded.is_empty() && (is_milestone || self.live.is_hidden()) {
            self.line(&format!("ok {resource} on {}", folded(&tally.succeeded)));
        }
        if let Some(others @ [_, ..]) = tally.failed.get(FAILURES_TOLD..) {
            self.line(&format!("FAILED {resource} on {} too", folded(others)));
        }
    }
}

impl Reporter for Terminal {
    fn report(&self, event: Event) {
        let Ok(mut steps) = self.steps.lock() else { return };
        self.live.enable_steady_tick(TICK);
        match event {
            Event::Stage { text } => self.line(&text),
            Event::Warning { text } => self.line(&format!("warning: {text}")),
            Event::Moved { bytes, file, percent } => {
                let style = ProgressStyle::with_template("{spinner} {bytes} at {bytes_per_sec}  {wide_msg}");
                self.live.set_style(style.expect("the template is fixed"));
                self.live.set_message(format!("{percent:3}% of {file}"));
                return self.live.set_position(bytes);
            }
            Event::Planned { resources } => {
                self.live.set_style(style(true));
                self.live.set_position(0);
                self.live.set_length(resources.iter().map(|(_, count)| *count as u64).sum());
                let tally = |(name, left)| (name, Tally { left, ..Tally::default() });
                steps.resources = resources.into_iter().map(tally).collect();
            }
            Event::Started { node, resource } => {
                if resource == inspan_core::machines::resource::PACKAGES && steps.said.insert(resource.clone()) {
                    self.line("Working on packages");
                }
                steps.running.insert(node, resource);
            }
            Event::Note { node, text } if steps.said.insert(text.clone()) => self.line(&format!("{node}: {text}")),
            Event::Note { .. } => {}
            Event::Finished { node, resource } => self.ended(&mut steps, node, &resource, true),
            Event::Skipped { node, resource } => self.ended(&mut steps, node, &resource, false),
            Event::Failed { node, resource, log } => {
                let failed = &mut steps.resources.entry(resource.clone()).or_default().failed;
                failed.push(node.clone());
                if failed.len() <= FAILURES_TOLD {
                    let is_new = steps.said.insert(log.clone());
                    let log = if is_new { format!("\n{}", indented(&log)) } else { " as above".into() };
                    self.line(&format!("FAILED {resource} on {node}:{log}"));
                }
                self.ended(&mut steps, node, &resource, false);
            }
        }
        // Naming what a thousand nodes are doing, at each of their steps, would take longer than the steps.
        let is_stale = steps.running.len() <= FEW || steps.drawn.is_none_or(|drawn| drawn.elapsed() > TICK);
        if !self.live.is_hidden() && is_stale {
            self.live.set_message(activity(&steps.running));
            steps.drawn = Some(Instant::now());
        }
    }
}

impl Approver for Terminal {
    fn approve(&self, preview: &Preview) -> bool {
        self.assume_yes
            || self.live.suspend(|| {
                let _ = write!(std::io::stderr(), "\n{}\nGo on? [y/N] ", preview.describe(false));
                let mut answer = String::new();
                std::io::stdin().read_line(&mut answer).is_ok() && matches!(&*answer.trim().to_lowercase(), "y" | "yes")
            })
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.live.finish_and_clear();
    }
}

fn style(with_bar: bool) -> ProgressStyle {
    let template =
        if with_bar { "{spinner} [{bar:20}] {pos}/{len} {elapsed} {wide_msg}" } else { "{spinner} {elapsed}" };
    ProgressStyle::with_template(template).expect("the template is fixed").progress_chars("=> ")
}

fn activity(running: &BTreeMap<Subject, String>) -> String {
    let mut nodes = BTreeMap::<&str, Vec<Subject>>::new();
    running.iter().for_each(|(node, resource)| nodes.entry(resource).or_default().push(node.clone()));
    let parts = nodes.into_iter().map(|(resource, nodes)| format!("{resource} on {}", folded(&nodes)));
    parts.collect::<Vec<_>>().join("; ")
}

fn folded(subjects: &[Subject]) -> String {
    hostlist::fold(subjects.iter().map(Subject::to_string))
}
