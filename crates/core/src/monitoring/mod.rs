//! What Prometheus is told and asked, wherever it runs.

mod dashboard;
pub mod query;
mod rules;
mod scope;
pub mod usage;

pub use self::rules::rules;
pub(crate) use self::scope::Scope;
pub use self::scope::files;

/// On the head of a cluster of machines.
pub const PROMETHEUS: &str = "127.0.0.1:6390";
pub const ALERTMANAGER: &str = "127.0.0.1:6391";
/// The user of HTTP's basic authentication.
pub const USER: &str = "inspan";
/// Holds the password, for the head's login user.
pub const TOKEN_PATH: &str = "/etc/inspan/monitoring/login-token";

/// What `tunnel --to` leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Service {
    Prometheus,
    Alertmanager,
}
