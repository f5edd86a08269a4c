//! `serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use clap::Args;
use inspan_engine::{Error, Result, random_hex};
use inspan_serve::{Allowed, Server, Settings};
use serde_json::json;

use crate::output::{Format, tell};

const TOKEN: &str = "INSPAN_API_TOKEN";
const READ_TOKEN: &str = "INSPAN_API_READ_TOKEN";
/// Of a token that other machines can try to guess.
const SHORTEST_TOKEN: usize = 16;
const POSTED: &str = "What a posted cluster file may use";

#[derive(Args)]
#[command(after_help = "The tokens are INSPAN_API_TOKEN and INSPAN_API_READ_TOKEN. One that is unset is generated.")]
pub struct Serve {
    /// The address and port; port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7870", value_parser = address)]
    listen: SocketAddr,
    /// A name under which clients reach this server, besides localhost and its address
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// This SSH configuration
    #[arg(long, value_name = "FILE", help_heading = POSTED)]
    allow_ssh_config: Vec<PathBuf>,
    /// Your own SSH configuration, keys and agent, by naming no `config`
    #[arg(long, help_heading = POSTED)]
    allow_default_ssh_config: bool,
    /// This context of a kubeconfig
    #[arg(long, value_name = "NAME", help_heading = POSTED)]
    allow_context: Vec<String>,
    /// This file: a secret, a kubeconfig, a chart or a mirror
    #[arg(long, value_name = "PATH", help_heading = POSTED)]
    allow_file: Vec<PathBuf>,
    /// This variable, as a secret
    #[arg(long, value_name = "NAME", help_heading = POSTED)]
    allow_env: Vec<String>,
    /// Any value at all under this key, as in ray.index
    #[arg(long, value_name = "KEY", help_heading = POSTED)]
    allow_key: Vec<String>,
    /// No sandbox on this machine
    #[arg(long, help_heading = POSTED)]
    deny_sandbox: bool,
}

pub async fn run(flags: Serve, format: Format) -> Result<u8> {
    let is_exposed = !flags.listen.ip().is_loopback();
    let (given, given_read) = (given_token(TOKEN, is_exposed)?, given_token(READ_TOKEN, is_exposed)?);
    if given.is_some() && given == given_read {
        return Err(Error::usage(format!("{TOKEN} and {READ_TOKEN} are the same"), "give each a value of its own"));
    }
    let or_new = |given: &Option<String>| given.clone().map_or_else(|| random_hex(24), Ok);
    let (token, read_token) = (or_new(&given)?, or_new(&given_read)?);
    // The user's own tokens stay out of terminals and logs.
    let (shown, shown_read) =
        (given.is_none().then(|| token.clone()), given_read.is_none().then(|| read_token.clone()));
    let no_folder = |error| Error::usage(format!("the current folder is unusable: {error}"), "start in another");
    let allowed = Allowed {
        folder: std::env::current_dir().map_err(no_folder)?,
        ssh_configs: flags.allow_ssh_config,
        default_ssh_config: flags.allow_default_ssh_config,
        contexts: flags.allow_context,
        files: flags.allow_file,
        variables: flags.allow_env,
        keys: flags.allow_key,
        sandbox: !flags.deny_sandbox,
    };
    let server =
        Server::bind(Settings { listen: flags.listen, hosts: flags.allow_host, token, read_token, allowed }).await?;
    let url = server.url();
    let line = |label: &str, token: &Option<String>, variable: &str| match token {
        Some(token) => format!("{label}{url}/#token={token}\n"),
        None => format!("{label}{url}/ with the token in {variable}\n"),
    };
    format.show(&json!({ "url": url, "token": shown, "read_token": shown_read }), || {
        line("Page:       ", &shown, TOKEN)
            + &line("Read-only:  ", &shown_read, READ_TOKEN)
            + &format!("API:        {url}/openapi.json\n")
    });
    if is_exposed {
        tell("warning: other machines can reach this port, and it has no TLS; put a proxy or an SSH tunnel in front");
    }
    server.run().await;
    Ok(0)
}

fn given_token(variable: &str, is_exposed: bool) -> Result<Option<String>> {
    let Some(token) = std::env::var_os(variable) else { return Ok(None) };
    let fix = "unset it to have one generated, or use the output of `openssl rand -hex 24`";
    let is_plain = |token: &String| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    match token.into_string().ok().filter(is_plain) {
        None => Err(Error::usage(format!("{variable} is empty, or has spaces or characters beyond ASCII"), fix)),
        Some(token) if is_exposed && token.len() < SHORTEST_TOKEN => {
            Err(Error::usage(format!("beyond loopback, {variable} needs at least {SHORTEST_TOKEN} characters"), fix))
        }
        token => Ok(token),
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let first = text.to_socket_addrs().ok().and_then(|mut all| all.next());
    first.ok_or_else(|| "write an address and a port, as in 127.0.0.1:7870".to_owned())
}
