//! `list`.

use inspan_core::{Choice, State};
use serde::Serialize;

use crate::{Reporter, Result, Store};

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
pub fn list(reporter: &dyn Reporter) -> Result<Vec<Listed>> {
    let read = |name: &str| -> Result<Option<Listed>> {
        let Some(saved) = Store::of(name)?.load()? else { return Ok(None) };
        let cluster = saved.definition()?.cluster;
        let (target, stack, nodes) = (cluster.target.kind(), cluster.stack.word(), cluster.target.node_count());
        Ok(Some(Listed { name: cluster.name, target, stack, nodes, state: saved.state, seen: saved.seen }))
    };
    let readable = |name: &String| read(name).inspect_err(|error| reporter.warn(format!("`{name}`: {error}"))).ok()?;
    Ok(Store::names()?.iter().filter_map(readable).collect())
}
