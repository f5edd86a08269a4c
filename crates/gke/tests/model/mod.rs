//! The pure half, with no gcloud.

mod failures;
mod inside;
mod plans;
mod preflight;
mod project;
mod settings;
