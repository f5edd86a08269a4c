//! The planner against modelled nodes: wherever a run stops, the next converges, and `down` puts everything back.

use std::collections::{BTreeMap, BTreeSet};

use inspan_core::machines::plan::{self, FileState, NodeState, Observation, Op, Plan, Schedule, Step, UnitState};
use inspan_core::machines::resource::{Content, Kind, Resource};
use inspan_core::machines::stacks;
use inspan_core::record::{Claim, Entry, FORMAT, Membership, Record};
use inspan_core::secret::Fingerprints;
use inspan_core::{NodeName, digest};
use proptest::prelude::*;

use super::{VM, fleet};

const NODES: u32 = 3;
/// The claim, the change and the receipt: a run can stop before each.
const PHASES: usize = 3;

type File = (Vec<u8>, u32, String);

#[derive(Debug, Clone, Default, PartialEq)]
struct Machine {
    files: BTreeMap<String, File>,
    packages: BTreeSet<String>,
    /// Each running unit, with the files as they were when it started.
    units: BTreeMap<String, BTreeMap<String, File>>,
    commands: BTreeSet<String>,
    record: Option<Record>,
    originals: BTreeMap<String, File>,
}

#[derive(Debug, Clone, PartialEq)]
struct World(BTreeMap<NodeName, Machine>);

/// What a cluster file asks for. Nothing is `down`.
#[derive(Debug, Clone, Default)]
pub struct Wish {
    pub resources: Vec<Resource>,
    pub secrets: Fingerprints,
}

pub fn wish(nodes: usize, settings: &str) -> Wish {
    let mut fleet = fleet(&vec![VM; nodes], settings).unwrap();
    let secrets = stacks::secrets(&fleet.cluster).map(|secret| (secret.label(), digest::of(secret.label())));
    fleet.secrets.digests = secrets.collect();
    Wish { resources: stacks::desired(&fleet).unwrap(), secrets: fleet.secrets }
}

/// The nodes as they are once `up` has finished.
pub fn installed(wish: &Wish) -> Vec<NodeState> {
    let mut world = World::rented();
    world.run(wish, usize::MAX, 0);
    world.0.values().map(Machine::state).collect()
}

fn wishes() -> Vec<Wish> {
    let team = "stack: slurm\nslurm: {conf: {KillWait: 7}, accounting: true, users: [{name: cleo}]}";
    vec![wish(2, "stack: slurm"), wish(3, team), wish(3, "stack: ray"), wish(2, "stack: kubernetes"), Wish::default()]
}

impl Machine {
    fn rented() -> Self {
        let theirs = |path: &str| (path.to_owned(), (b"# theirs\n".to_vec(), 0o640, "root".to_owned()));
        Self { files: ["/etc/hosts", "/etc/profile.d/inspan.sh"].map(theirs).into(), ..Self::default() }
    }

    fn state(&self) -> NodeState {
        let file = |(path, (content, mode, owner)): (&String, &File)| {
            let (digest, content) = (digest::of(content), Some(content.clone()));
            (path.clone(), FileState { digest, mode: *mode, owner: owner.clone(), content })
        };
        let observation = Observation {
            installed: self.packages.clone(),
            files: self.files.iter().map(file).collect(),
            units: self.units.keys().map(|name| (name.clone(), UnitState { active: true, enabled: true })).collect(),
            satisfied: self.commands.clone(),
        };
        NodeState { record: self.record.clone().map(Into::into), observation, ..NodeState::default() }
    }

    fn journal(&mut self, entry: Option<Entry>) {
        entry.into_iter().for_each(|entry| self.record.as_mut().unwrap().replay(entry));
    }

    fn claim(&mut self, step: &Step) {
        if let Op::Install(own) = &step.op {
            let (requested, added) = (own.names.clone(), own.names.clone());
            self.journal(Some(Entry::Installing { requested, added, extra: own.extra.clone() }));
        }
        let Some(claim) = step.claim.clone() else { return };
        let path = claim.id.split_once(':').unwrap().1.to_owned();
        let original = self.files.get(&path).cloned();
        let before = if original.is_some() { "present" } else { "absent" }.to_owned();
        self.originals.extend(original.map(|file| (path, file)));
        self.journal(Some(Entry::Claim(Claim { before, ..claim })));
    }

    fn change(&mut self, step: &Step) {
        match step.op.clone() {
            Op::Install(own) => self.packages.extend(own.names),
            Op::Uninstall { dropped, .. } => self.packages.retain(|name| !dropped.contains(name)),
            Op::Write { file, .. } => {
                let text = match file.content {
                    Content::Text(text) => text.to_string(),
                    Content::Secret(secret) => secret.label(),
                };
                self.files.insert(file.path, (text.into(), file.mode, file.owner));
            }
            Op::Edit { path, owner, mode, content: Some(content), .. } => {
                self.files.entry(path).or_insert((Vec::new(), mode, owner)).0 = content;
            }
            Op::Restore { path, before, .. } if before == "present" => {
                self.files.insert(path.clone(), self.originals[&path].clone());
            }
            Op::Edit { path, .. } | Op::Restore { path, .. } => drop(self.files.remove(&path)),
            Op::Start { unit, restart } if restart || !self.units.contains_key(&unit) => {
                self.units.insert(unit, self.files.clone());
            }
            Op::Stop { unit, .. } => drop(self.units.remove(&unit)),
            Op::Apply(_) | Op::Provision { .. } => drop(self.commands.insert(step.resource.clone())),
            Op::Undo { .. } => drop(self.commands.remove(&step.resource)),
            Op::Forget => (self.record, self.originals) = Default::default(),
            Op::Start { .. } | Op::Prove(_) => {}
        }
    }

    fn receipt(&mut self, step: &Step) {
        self.journal(match &step.op {
            Op::Uninstall { dropped, .. } => {
                Some(Entry::Purged { requested: dropped.clone(), removed: dropped.clone() })
            }
            _ => step.receipt.clone(),
        });
    }
}

impl World {
    fn rented() -> Self {
        Self((0..NODES).map(|node| (NodeName(node), Machine::rented())).collect())
    }

    fn plan(&self, wish: &Wish) -> Plan {
        let nodes = self.0.iter().map(|(node, machine)| (*node, machine.state())).collect();
        plan::plan(&wish.resources, &nodes, &wish.secrets, false).unwrap()
    }

    /// Stops after `phases` in all. `turn` chooses which node goes first whenever several could.
    fn run(&mut self, wish: &Wish, mut phases: usize, turn: u32) {
        let plan = self.plan(wish);
        for node in wish.resources.iter().map(|resource| resource.node) {
            let membership = || Membership { format: FORMAT, cluster: "train".into(), cluster_id: "1".into(), node };
            self.0.get_mut(&node).unwrap().record.get_or_insert_with(|| Record::new(membership()));
        }
        let mut schedule = Schedule::new(&plan);
        let order = || (0..NODES).map(|node| NodeName((node + turn) % NODES));
        while let Some(position) = order().find_map(|node| schedule.batch(node).first().copied()) {
            let step = &plan.steps[position];
            for phase in [Machine::claim, Machine::change, Machine::receipt] {
                let Some(left) = phases.checked_sub(1) else { return };
                phases = left;
                phase(self.0.get_mut(&step.node).unwrap(), step);
            }
            schedule.succeed(position);
        }
        assert!(order().all(|node| schedule.is_complete(node)), "the plan has a cycle");
    }

    #[track_caller]
    fn converges_and_goes_back(mut self, wish: &Wish) {
        self.run(wish, usize::MAX, 0);
        let left: Vec<String> = self.plan(wish).changes().into_iter().map(|change| change.resource).collect();
        assert_eq!(left, [""; 0]);
        for resource in &wish.resources {
            let (Kind::Unit(unit), machine) = (&resource.kind, &self.0[&resource.node]) else { continue };
            for path in unit.inputs.iter().filter_map(|id| id.strip_prefix("file:")) {
                let is_current = machine.units[&unit.name].get(path) == machine.files.get(path);
                assert!(is_current, "{} on {} runs with an old {path}", unit.name, resource.node);
            }
        }
        self.run(&Wish::default(), usize::MAX, 0);
        assert_eq!(self, Self::rented());
    }
}

#[test]
fn a_run_may_stop_at_any_step() {
    let wishes = wishes();
    let mut start = World::rented();
    // From nothing to Slurm, to a larger one, and back to nothing.
    for wish in [&wishes[0], &wishes[1], &Wish::default()] {
        for phases in 0..start.plan(wish).steps.len() * PHASES {
            let mut world = start.clone();
            world.run(wish, phases, 0);
            world.converges_and_goes_back(wish);
        }
        start.run(wish, usize::MAX, 0);
    }
}

#[test]
fn any_history_of_stopped_runs_converges() {
    let wishes = wishes();
    let run = (0..wishes.len(), 0..400_usize, 0..NODES);
    proptest!(ProptestConfig::with_cases(128), |(history in prop::collection::vec(run, 1..5), last in 0..wishes.len())| {
        let mut world = World::rented();
        history.iter().for_each(|(wish, phases, turn)| world.run(&wishes[*wish], *phases, *turn));
        world.converges_and_goes_back(&wishes[last]);
    });
}
