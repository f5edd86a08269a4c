//! `drain`, `undrain` and `reboot`.

use clap::{Args, Subcommand};
use inspan_core::{hostlist, printable, quote};
use inspan_engine::maintenance::{self, Reboot, Rebooted};
use inspan_engine::{Definition, Result};
use serde_json::json;

use crate::arguments::Cluster;
use crate::output::{Format, tell};
use crate::terminal::Terminal;
use crate::{INTERRUPTED, PROBLEM};

#[derive(Subcommand)]
pub enum Maintenance {
    /// Let the jobs on some nodes finish, and start no new one there
    Drain {
        #[command(flatten)]
        nodes: Nodes,
        /// Why, in one line
        #[arg(long, value_name = "TEXT", default_value = "maintenance")]
        reason: String,
    },
    /// Return nodes to service
    Undrain(Nodes),
    /// Wait for the jobs on some nodes, reboot them, check them, and return those that pass
    Reboot {
        #[command(flatten)]
        nodes: Nodes,
        /// Do not ask before changing anything
        #[arg(short, long)]
        yes: bool,
        /// Do not wait for jobs, which ends them
        #[arg(long)]
        force: bool,
    },
}

#[derive(Args)]
pub struct Nodes {
    #[command(flatten)]
    cluster: Cluster,
    /// The nodes, as in node-[0-3,7]
    #[arg(short = 'w', long)]
    nodelist: String,
}

pub async fn dispatch(command: Maintenance, format: Format) -> Result<u8> {
    let (key, what, nodes) = match command {
        Maintenance::Drain { nodes, reason } => {
            let definition = Definition::find(&nodes.cluster.name)?;
            ("drained", "Drained", maintenance::drain(&definition, &nodes.nodelist, &reason, &Terminal::plain()).await?)
        }
        Maintenance::Undrain(nodes) => {
            let definition = Definition::find(&nodes.cluster.name)?;
            ("returned", "Returned to service", maintenance::undrain(&definition, &nodes.nodelist).await?)
        }
        Maintenance::Reboot { nodes, yes, force } => return reboot(&nodes, yes, force, format).await,
    };
    format.show(&json!({ key: nodes }), || format!("{what}: {}\n", hostlist::fold(&nodes)));
    Ok(0)
}

async fn reboot(nodes: &Nodes, yes: bool, force: bool, format: Format) -> Result<u8> {
    let definition = Definition::find(&nodes.cluster.name)?;
    super::lifecycle::can_ask(yes)?;
    let terminal = Terminal::new(yes);
    let reboot = Reboot::plan(&definition, &nodes.nodelist, force, &terminal).await?;
    let (name, list) = (quote(&nodes.cluster.name), quote(&nodes.nodelist));
    let state = match reboot.is_unattended() {
        true => "Slurm still reboots the nodes that were drained, and the periodic check returns them",
        false => "The nodes that are not done stay drained",
    };
    let ended = tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => None,
        result = reboot.run(&terminal) => Some(result),
    };
    drop(terminal);
    let Some(Ok(result)) = ended else {
        tell(format_args!(
            "\n{state}.\n  To go on: inspan reboot {name} -w {list}\n  To call it off: inspan undrain {name} -w {list}"
        ));
        return ended.transpose().map(|_| INTERRUPTED);
    };
    format.advise(&result, || describe(&result));
    if result.failed.is_empty() {
        return Ok(0);
    }
    let list = hostlist::fold(result.failed.keys());
    tell(format_args!("Once that is fixed: inspan check {name} -w {} --drain", quote(&list)));
    Ok(PROBLEM)
}

fn describe(result: &Rebooted) -> String {
    let returned =
        (!result.returned.is_empty()).then(|| format!("Returned to service: {}", hostlist::fold(&result.returned)));
    let drained = result.drained.iter().map(|(node, reason)| format!("{node} passed, and stays drained: {reason}"));
    let failed = result.failed.iter().map(|(node, cause)| format!("{node} failed: {cause}"));
    returned.into_iter().chain(drained).chain(failed).map(|line| printable(&line) + "\n").collect()
}
