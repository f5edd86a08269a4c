//! A connected machine, and the questions and changes that can be put to it.

mod observe;
pub mod steps;

use inspan_core::machines::Machine;
use inspan_core::machines::facts::{self, Facts};
use inspan_core::record::{Membership, Outcome};
use inspan_core::{Code, Host, Problem, Subject, digest, join};
use secrecy::SecretString;
use serde_json::json;

use crate::ssh::{Call, Role, Shell, Ssh};
use crate::{Definition, Reporter, local};

const LIBRARY: &str = concat!(
    include_str!("scripts/record.sh"),
    include_str!("scripts/files.sh"),
    include_str!("scripts/units.sh"),
    include_str!("../packages/apt.sh"),
    include_str!("../packages/relay.sh"),
);
const RECORDING: &str = "write its record";

/// Every problem that comes from here names the host.
pub struct Connection {
    pub host: Host,
    pub shell: Shell,
}

/// How one `up` or `down` asks for the lock of each node.
pub struct NodeLock<'a> {
    /// The arguments of `lock` in `shell.sh`.
    arguments: String,
    reporter: &'a dyn Reporter,
}

impl<'a> NodeLock<'a> {
    pub fn new(command: &str, definition: &Definition, reporter: &'a dyn Reporter) -> Result<Self, Problem> {
        let state = digest::of(format!("{} {}", local::identity(), definition.store()?.history().display()));
        let holder = format!("the `{command}` of {}", local::identity());
        Ok(Self { arguments: join([&*holder, &state[..16], &local::random_hex(8)?]), reporter })
    }
}

pub struct Arrival {
    pub lock: Result<(), Problem>,
    pub machine: Result<Machine, Problem>,
    /// For [`crate::secrets::Secrets::obtain`].
    pub secrets: Result<SecretString, Problem>,
}

impl Connection {
    pub async fn open(ssh: &Ssh, host: &Host) -> Result<Self, Problem> {
        let library = format!("{LIBRARY}{}", join(["stand_in_for_systemd", include_str!("scripts/systemctl.sh")]));
        let shell = ssh.shell(host, &library).await.map_err(|problem| problem.on(host))?;
        Ok(Self { host: host.clone(), shell })
    }

    /// Empty unless `host` is a head.
    pub async fn read_roster(ssh: &Ssh, host: &Host) -> Result<String, Problem> {
        let ssh = ssh.in_role(Role::Reader);
        let shell = ssh.shell(host, include_str!("scripts/record.sh")).await.map_err(|problem| problem.on(host))?;
        let roster = Self { host: host.clone(), shell }.ask("read the list of nodes", "show_roster").await?;
        if roster.trim() == "closed" { Err(closed_record().on(host)) } else { Ok(roster) }
    }

    /// `doing` completes "could not ...".
    pub async fn ask(&mut self, doing: &str, step: &str) -> Result<String, Problem> {
        self.shell.run(step).await.map_err(|log| self.could_not(doing, &log))
    }

    pub async fn gather(&mut self) -> Result<Machine, Problem> {
        self.arrive(None, false).await.machine
    }

    /// Takes the lock, if one is given, and then looks, all in one round trip.
    pub async fn arrive(&mut self, lock: Option<&NodeLock<'_>>, with_secrets: bool) -> Arrival {
        let probes = facts::probes().map(|probe| join(["probe", probe])).collect::<Vec<_>>().join("\n");
        let secrets = with_secrets.then_some(Call::Step("show_secrets"));
        // The node reads its clock as the probe begins, which is after any wait for the lock.
        let mut now = local::now();
        let calls = [lock.map(|lock| Call::Lock(&lock.arguments)), Some(Call::Step(&probes)), secrets];
        let host = Subject::Other(self.host.to_string());
        let noted = |text| {
            now = local::now();
            lock.inspect(|lock| lock.reporter.note(host.clone(), text));
        };
        let [lock, facts, secrets] = self.shell.pipeline(calls, noted).await;
        let facts = facts.map_err(|log| self.could_not("gather facts", &log));
        let facts = facts.and_then(|output| Facts::parse(&output, now).map_err(|problem| problem.on(&self.host)));
        let fix = "wait for it to end; if its machine is gone, end that process on the node";
        Arrival {
            lock: lock
                .map(drop)
                .map_err(|holder| Problem::new(Code::Locked, format!("is locked by {holder}"), fix).on(&self.host)),
            machine: facts.map(|facts| Machine { host: self.host.clone(), facts }),
            secrets: secrets.map(Into::into).map_err(|log| self.could_not("read the cluster's keys", &log)),
        }
    }

    pub async fn enrol(&mut self, membership: &Membership) -> Result<(), Problem> {
        self.ask("start its record", &join(["enrol", &json!(membership).to_string()])).await.map(drop)
    }

    pub async fn set_outcome(&mut self, outcome: &Outcome) -> Result<(), Problem> {
        self.ask(RECORDING, &outcome_step(outcome)).await.map(drop)
    }

    /// Writes down how the run ended, runs `tidying` whether or not that works, and lets go of the lock.
    pub async fn leave(&mut self, outcome: &Outcome, tidying: &str) -> Result<(), Problem> {
        let step = outcome_step(outcome);
        let calls = [Call::Step(&step), Call::Step(tidying), Call::Unlock].map(Some);
        let [written, ..] = self.shell.pipeline(calls, |_| ()).await;
        written.map(drop).map_err(|log| self.could_not(RECORDING, &log))
    }

    fn could_not(&self, doing: &str, log: &str) -> Problem {
        let fix = "fix that on the node, then run the command again";
        Problem::new(Code::CommandFailed, format!("could not {doing}: {log}"), fix).on(&self.host)
    }
}

pub fn closed_record() -> Problem {
    let fix = "ask the cluster's administrator to run `up` again, with this release of inspan";
    Problem::new(Code::Denied, "shows its state only to root, and this login has no sudo", fix)
}

fn outcome_step(outcome: &Outcome) -> String {
    join(["set_outcome", &json!(outcome).to_string()])
}
