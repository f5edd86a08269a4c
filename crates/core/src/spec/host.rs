//! How to reach one machine. Only what the file states is kept, so the user's SSH configuration decides the rest.

use std::fmt;
use std::net::Ipv6Addr;

use serde::{Deserialize, Serialize};

use crate::Problem;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Host {
    pub user: Option<String>,
    /// A name, an address or an SSH alias.
    pub name: String,
    pub port: Option<u16>,
}

impl Host {
    /// Reads `[USER@]HOST[:PORT]`.
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let fix = "write [USER@]HOST[:PORT], as in ubuntu@gpu-01 or [fd00::1]:2222";
        let bad = |why: &str| Problem::invalid(format!("the host `{text}` {why}"), fix);
        let (user, place) = text.rsplit_once('@').map_or((None, text), |(user, place)| (Some(user), place));
        let (name, port) = match place.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((address, "")) => (address, None),
            Some((address, rest)) => (address, Some(rest.strip_prefix(':').ok_or_else(|| bad("has text after `]`"))?)),
            None if place.parse::<Ipv6Addr>().is_ok() => (place, None),
            None => place.split_once(':').map_or((place, None), |(name, port)| (name, Some(port))),
        };
        // A leading hyphen would reach ssh as an option.
        let is_word = |word: &str, extra: &str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || extra.contains(c);
            (1..=253).contains(&word.len()) && !word.starts_with('-') && word.chars().all(is_allowed)
        };
        if !is_word(name, "._-") && name.parse::<Ipv6Addr>().is_err() {
            return Err(bad("is not a host name or address"));
        }
        if user.is_some_and(|user| !is_word(user, "._-@")) {
            return Err(bad("has a bad user name"));
        }
        let port = port.map(|port| port.parse().ok().filter(|port| *port != 0).ok_or_else(|| bad("has a bad port")));
        Ok(Self { user: user.map(str::to_owned), name: name.to_owned(), port: port.transpose()? })
    }

    /// Equal for two entries that name one machine, whichever user they log in as.
    pub fn place(&self) -> (String, u16) {
        let name =
            self.name.parse::<Ipv6Addr>().map_or_else(|_| self.name.to_lowercase(), |address| address.to_string());
        (name.trim_end_matches('.').to_owned(), self.port.unwrap_or(22))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(user) = &self.user {
            write!(f, "{user}@")?;
        }
        match self.port {
            Some(port) if self.name.contains(':') => write!(f, "[{}]:{port}", self.name),
            Some(port) => write!(f, "{}:{port}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

impl TryFrom<String> for Host {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).map_err(|problem| problem.cause)
    }
}

impl From<Host> for String {
    fn from(host: Host) -> Self {
        host.to_string()
    }
}
