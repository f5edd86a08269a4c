//! `ssh`, `exec`, `cp`, `ssh-config` and `tunnel`.

use std::io::IsTerminal;

use inspan_core::monitoring::Service;
use inspan_core::{group, hostlist, quote, spec, without_controls};
use inspan_engine::access::{Access, Ran};
use inspan_engine::tunnel::Tunnel;
use inspan_engine::{Definition, Error, Result};
use serde_json::json;

use crate::PROBLEM;
use crate::output::{Format, tell};
use crate::terminal::Terminal;

async fn access(name: &str) -> Result<Box<dyn Access>> {
    Definition::find(name)?.backend().access().await
}

pub async fn ssh(name: &str, node: Option<&str>, volume: bool, words: &[String]) -> Result<u8> {
    let terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let access = if volume { Definition::find(name)?.backend().volume().await? } else { access(name).await? };
    access.ssh(node, words, terminal).await
}

pub async fn exec(name: &str, nodelist: Option<&str>, words: &[String], format: Format) -> Result<u8> {
    let results = access(name).await?.exec(nodelist, words).await?;
    format.show(&json!({ "results": results }), || fold(&results));
    Ok(if results.iter().all(|ran| ran.exit_code == 0) { 0 } else { PROBLEM })
}

fn fold(results: &[Ran]) -> String {
    let is_alike = |a: &&Ran, b: &&Ran| (a.exit_code, &a.stdout, &a.stderr) == (b.exit_code, &b.stdout, &b.stderr);
    let describe = |group: Vec<&Ran>| {
        let (ran, nodes) = (group[0], group.iter().map(|ran| &ran.node));
        let status = if ran.exit_code == 0 { String::new() } else { format!(" (exit status {})", ran.exit_code) };
        let lines: String =
            ran.stdout.lines().chain(ran.stderr.lines()).map(|line| without_controls(line) + "\n").collect();
        format!("--- {}{status}\n{lines}", hostlist::fold(nodes))
    };
    group::alike(results, is_alike).into_iter().map(describe).collect()
}

pub async fn copy(source: &str, destination: &str, node: Option<&str>) -> Result<u8> {
    match (on_cluster(source), on_cluster(destination)) {
        (None, Some((name, path))) => access(name).await?.upload(source, node, path).await?,
        (Some((name, path)), None) => access(name).await?.download(node, path, destination).await?,
        _ => {
            let fix = "write one as NAME:PATH; a local name that has a colon needs ./ before it";
            return Err(Error::usage("exactly one of the two paths must be on a cluster", fix));
        }
    }
    Ok(0)
}

fn on_cluster(path: &str) -> Option<(&str, &str)> {
    let is_file = |name: &str| name.ends_with(".yaml") || name.ends_with(".yml");
    path.split_once(':').filter(|(name, _)| spec::check_name(name).is_ok() || is_file(name))
}

pub async fn ssh_config(name: &str, format: Format) -> Result<u8> {
    let config = access(name).await?.ssh_config().await?;
    format.show(&json!({ "config": config }), || config.clone());
    Ok(0)
}

pub async fn tunnel(name: &str, to: Option<Service>, port: Option<u16>, format: Format) -> Result<u8> {
    let tunnel = Tunnel::open(Definition::find(name)?.destination(to).await?, port).await?;
    let introduction = &tunnel.introduction;
    let export = |(name, value): (&&str, &String)| format!("export {name}={}\n", quote(value));
    format.show(introduction, || introduction.env.iter().map(export).collect());
    let (url, example) = (&introduction.url, introduction.example);
    tell(format_args!("{url} leads to the cluster until Ctrl-C. With those variables set, try:\n  {example}"));
    introduction.note.iter().for_each(tell);
    let terminal = Terminal::plain();
    tokio::select! {
        () = tunnel.serve(&terminal) => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    Ok(0)
}
