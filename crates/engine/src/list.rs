//! `list`.

use inspan_core::choice::Choice;
use inspan_core::status::State;
use serde::Serialize;

use crate::error::Result;
use crate::operator::Operator;
use crate::store::Store;

#[derive(Debug, Clone, Serialize)]
pub struct Listed {
    pub name: String,
    pub target: &'static str,
    pub stack: &'static str,
    pub nodes: usize,
    /// As last seen from this machine.
    pub state: State,
    /// When, in seconds since 1970.
    pub seen: i64,
}

/// The clusters that this machine remembers. It contacts none of them.
pub fn list(operator: &dyn Operator) -> Result<Vec<Listed>> {
    let read = |name: &str| -> Result<Option<Listed>> {
        let Some(saved) = Store::of(name)?.load()? else { return Ok(None) };
        let cluster = saved.definition()?.cluster;
        let (target, stack, nodes) = (cluster.target.kind(), cluster.stack.word(), cluster.target.node_count());
        Ok(Some(Listed { name: cluster.name, target, stack, nodes, state: saved.state, seen: saved.seen }))
    };
    let readable = |name: &String| read(name).inspect_err(|error| operator.warn(format!("`{name}`: {error}"))).ok()?;
    Ok(Store::names()?.iter().filter_map(readable).collect())
}
