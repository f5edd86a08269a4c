//! Drains of the base and of Ray on machines, which have no scheduler that remembers them: one file a node, on the head.

use std::collections::BTreeMap;

use inspan_core::machines::stacks::base::LIST_DRAINS;
use inspan_core::{Code, NodeName, hostlist};

use super::{Session, reasons_in};
use crate::jobs::Request;
use crate::{Error, Result};

impl Session {
    pub(super) async fn marks(&self) -> Result<BTreeMap<String, String>> {
        if !self.head.cluster().target.is_machines() {
            let fix = "cordon the pod's node with `kubectl cordon` or `inspan check --drain`, then delete the pod";
            return Err(Error::unsupported(
                "a Ray worker in a pod cannot be drained: KubeRay would start it again",
                fix,
            ));
        }
        // With no login shell, which may hang on a node that is being checked.
        Ok(reasons_in(&self.head.transport().await?.run_as_root(LIST_DRAINS, &[]).await?))
    }

    pub(super) async fn mark(&self, node: &str, reason: Option<&str>) -> Result<()> {
        let (head, script) = (self.head.transport().await?, include_str!("scripts/mark.sh"));
        let done = head.run_as_root(script, &[node, reason.unwrap_or_default()]).await;
        Ok(done.map(drop).map_err(|problem| problem.on(node))?)
    }

    /// The nodes that `request` may have. There are none while the head is drained for a reason that `stops_all`.
    pub(super) async fn open_nodes(
        &self,
        request: &Request,
        stops_all: fn(&str) -> bool,
    ) -> Result<Vec<(String, u32)>> {
        let mut nodes = self.head.nodes().await?;
        if !self.head.cluster().target.is_machines() {
            return Ok(nodes);
        }
        let out = reasons_in(&self.head.transport().await?.ask("list the drained nodes", LIST_DRAINS, &[]).await?);
        let size = nodes.len();
        nodes.retain(|(name, _)| !out.contains_key(name));
        let is_short = (nodes.len() + 1..=size).contains(&(request.node_count(1) as usize));
        let is_needed = |(node, reason): &(&String, &String)| {
            (is_short && request.nodelist.is_empty())
                || request.nodelist.contains(node)
                || (**node == NodeName::HEAD.to_string() && stops_all(reason))
        };
        let needed: BTreeMap<_, _> = out.iter().filter(is_needed).collect();
        let Some(reason) = needed.values().next() else { return Ok(nodes) };
        let (name, list) = (&self.head.cluster().name, hostlist::fold(needed.keys()));
        let fix = format!("wait until that is over, or run `inspan undrain {name} -w '{list}'`");
        Err(Error::new(Code::NotReady, format!("the job needs {list}, which is drained: {reason}"), fix))
    }
}
