//! One function for each command. It returns the exit status.

pub mod access;
pub mod check;
pub mod diagnose;
pub mod file;
pub mod jobs;
pub mod kubernetes;
pub mod lifecycle;
pub mod maintenance;
pub mod report;
mod run;
pub mod sandbox;
pub mod serve;
pub mod usage;
pub mod watch;
