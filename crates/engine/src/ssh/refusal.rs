//! Explains why a root shell could not be had, from what `ssh` and `sudo` said.

use inspan_core::{Code, Problem, tail};

/// Words that were said, what they mean, and the fix.
const KNOWN: [(&str, &str, &str); 11] = [
    ("incorrect password", "refuses the sudo password", "correct what `target.ssh.sudo_password` names"),
    (
        "IDENTIFICATION HAS CHANGED",
        "its host key has changed",
        "if it was reinstalled, forget the old key with `ssh-keygen -R HOST`",
    ),
    (
        "Host key verification failed",
        "its host key is not known",
        "log in once with `ssh`, or write `accept_new_host_keys: true` under `target.ssh`",
    ),
    (
        "Permission denied (",
        "refuses the login",
        "check the user name, and load the key with `ssh-add`; inspan never asks for a password",
    ),
    ("Could not resolve hostname", UNREACHABLE, "check the name, or give it an entry in the SSH configuration"),
    ("sudo: not found", "has no sudo", SUDO),
    ("sudo: command not found", "has no sudo", SUDO),
    ("a password is required", "has no sudo without a password", SUDO),
    ("authentication is required", "has no sudo without a password", SUDO),
    ("sudoers", "does not allow sudo", SUDO),
    ("must have a tty", "allows sudo only on a terminal", "remove `requiretty` from its sudoers"),
];
const UNREACHABLE: &str = "cannot be reached";
const SUDO: &str = "this needs root, so leave it to the cluster's administrator; or log in as root, give the user sudo, or name its password with `sudo_password: {env: NAME}`";
/// What `as-ray-user.sh` says.
pub const NO_RAY: &str = "this login may not use Ray, whose jobs all run as the cluster's own user";

pub fn explain(said: &str) -> Problem {
    let other = ("", UNREACHABLE, "check that it is running and that `ssh` to it works from here");
    let (words, cause, fix) = KNOWN.into_iter().find(|(words, ..)| said.contains(words)).unwrap_or(other);
    let code = if cause == UNREACHABLE { Code::Unreachable } else { Code::Denied };
    // When a proxy fails, its own complaint says more than the two lines that `ssh` adds.
    let telling = if words.is_empty() { &["Error:", "open failed"][..] } else { &[words] };
    let evidence = said.lines().find(|line| telling.iter().any(|word| line.contains(word))).unwrap_or(said);
    Problem::new(code, format!("{cause} ({})", tail(evidence, 2).replace('\n', "; ").trim_matches(['@', ' '])), fix)
}

/// Whether a cause that [`explain`] gave is about the user's own access, and not about the host.
pub fn is_denial(cause: &str) -> bool {
    KNOWN.iter().any(|(_, known, _)| *known != UNREACHABLE && cause.contains(known))
}

/// Whether the login worked, and only sudo refused.
pub fn lacks_sudo(problem: &Problem) -> bool {
    problem.fix == SUDO
}

/// Whether a busy server dropped us. A refused login is never tried again, since that gets addresses banned.
pub fn is_transient(said: &str) -> bool {
    said.contains("kex_exchange_identification")
        && !said.contains("Error:")
        && !said.contains("open failed")
        && !KNOWN.iter().any(|(words, ..)| said.contains(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_found_among_other_noise() {
        let problem = explain("Welcome!\nsudo: unable to resolve host a\nsudo: a password is required\n");
        assert_eq!(problem.cause, "has no sudo without a password (sudo: a password is required)");
        let changed = "@ WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED! @\nHost key verification failed.\n";
        assert!(explain(changed).fix.contains("ssh-keygen -R"));
    }

    #[test]
    fn only_dropped_handshakes_are_tried_again() {
        let dropped = "kex_exchange_identification: Connection closed by remote host\n";
        assert!(is_transient(dropped));
        assert!(!is_transient(&format!("me@bastion: Permission denied (publickey).\n{dropped}")));
    }
}
