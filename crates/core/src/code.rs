//! The names by which programs tell errors apart.
//!
//! Invariant: a code is a public interface. Add to them; never rename or remove.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Serialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    // In the order of their kinds: usage, transient, permanent.
    InvalidFile,
    InvalidValue,
    Unsupported,
    UnknownCluster,
    UnknownNode,
    UnknownJob,
    NameTaken,
    MissingSecret,
    DoesNotFit,
    NeedsYes,
    NeedsForce,
    NeedsDeleteData,

    Unreachable,
    SchedulerDown,
    NotReady,
    Locked,
    TimedOut,

    Preflight,
    NotOurs,
    NotUp,
    NeedsSkipUnreachable,
    Cancelled,
    Denied,
    MissingProgram,
    CommandFailed,
    KubernetesRefused,
    PodFailed,
    CloudFailed,
    Unreadable,
    LocalFailure,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The request itself is wrong.
    Usage,
    /// The same request may work later.
    Transient,
    Permanent,
}

impl Code {
    pub fn kind(self) -> Kind {
        match self {
            _ if self < Self::Unreachable => Kind::Usage,
            _ if self < Self::Preflight => Kind::Transient,
            _ => Kind::Permanent,
        }
    }
}
