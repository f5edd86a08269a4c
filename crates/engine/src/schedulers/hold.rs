//! Nodes that a scheduler keeps free for as long as a process has its input open, so that a check that is killed
//! holds nothing for long.

use std::collections::BTreeSet;
use std::time::Duration;

use inspan_core::health::Node;
use inspan_core::{Code, Problem, tail};
use inspan_process::Process;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::{Result, Transport};

/// By a script that takes the list of the nodes.
pub async fn as_root(transport: &Transport, script: &str, nodes: &[Node]) -> Result<Hold> {
    let names: Vec<&str> = nodes.iter().map(|node| node.name.as_str()).collect();
    Ok(Hold::by(transport.as_root(script, &[&names.join(",")])).await?)
}

#[derive(Default)]
pub struct Hold {
    /// The nodes that could not be had.
    pub busy: BTreeSet<String>,
    keeper: Option<Process>,
}

impl Hold {
    /// `command` prints `@held` and the busy nodes.
    pub(crate) async fn by(command: Command) -> Result<Self, Problem> {
        let (hold, busy) = Self::start(command).await?;
        Ok(Self { busy: busy.split_whitespace().map(str::to_owned).collect(), ..hold })
    }

    /// Also returns what follows `@held`.
    pub(crate) async fn start(mut command: Command) -> Result<(Self, String), Problem> {
        // Never killed: it has to live to see its input end.
        let (mut keeper, input, output) = inspan_process::pipe(command.kill_on_drop(false))?;
        keeper.child.stdin = Some(input);
        let mut errors = keeper.child.stderr.take().expect("it was piped");
        let complaints = tokio::spawn(async move {
            let mut bytes = Vec::new();
            let _ = errors.read_to_end(&mut bytes).await;
            tail(&String::from_utf8_lossy(&bytes), 3)
        });
        let mut lines = BufReader::new(output).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            if let Some(rest) = String::from_utf8_lossy(&line).strip_prefix("@held") {
                return Ok((Self { busy: BTreeSet::new(), keeper: Some(keeper) }, rest.trim().to_owned()));
            }
        }
        let cause = format!("the scheduler did not give the nodes: {}", complaints.await.unwrap_or_default());
        Err(Problem::new(Code::SchedulerDown, cause, "see `inspan status`, and try again when nodes are free"))
    }

    /// Sends the keeper a line, since a pod's runtime, and proxies, close a stream that stays silent for long.
    pub(crate) async fn keep_alive(&mut self) {
        if let Some(input) = self.keeper.as_mut().and_then(|keeper| keeper.child.stdin.as_mut()) {
            let _ = tokio::time::timeout(Duration::from_secs(5), input.write_all(b"\n")).await;
        }
    }

    pub(crate) async fn release(self) {
        if let Some(keeper) = self.keeper {
            // Waiting closes its input.
            let _ = tokio::time::timeout(Duration::from_secs(30), keeper.wait()).await;
        }
    }
}
