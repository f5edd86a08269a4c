//! The plain `ssh` command that does what `tunnel` does, for clients that have no inspan.

use inspan_core::spec::Target;
use inspan_core::{Code, NodeName, Problem, join};

use crate::machines::Machines;
use crate::{Definition, Result, Sandbox, Store};

impl Definition {
    /// Brings `port` of the head's private address to the same port here. `None` where no SSH leads to the head.
    pub async fn forwarding_command(&self, port: u16) -> Result<Option<String>> {
        let machines = match &self.cluster.target {
            Target::Ssh(target) => Machines::listed(self, target).await?,
            Target::Sandbox(shape) => Sandbox::find(&self.cluster.name).await?.machines(shape.nodes).await?,
            _ => return Ok(None),
        };
        let members = Store::of(&self.cluster.name)?.load()?.map(|saved| saved.members).unwrap_or_default();
        let unknown = || Problem::new(Code::NotReady, "the head's address is not known yet", "wait for `up` to end");
        let head = members.iter().find(|member| member.node == NodeName::HEAD).ok_or_else(unknown)?;
        let forward = format!("{port}:{}:{port}", head.address);
        let command = machines.ssh.flagged(&["-N", "-L", &forward], machines.head(), &[]);
        Ok(Some(format!("ssh {}", join(command.as_std().get_args().map(|word| word.to_string_lossy())))))
    }
}
