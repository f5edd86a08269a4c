//! The cloud side of `target: gke`: networks, a cluster, its pools and storage, and what the cluster needs inside.
//!
//! [`inspan_core::gke`] decides everything and touches nothing. [`Cloud`] runs `gcloud` for it.

mod run;

pub use self::run::{Cloud, Gcloud, Pace, Presence, Report};
