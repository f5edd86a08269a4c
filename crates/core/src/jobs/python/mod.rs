//! What the files of `run --requirements` say, and what uv answers.

pub mod address;
pub mod answer;
pub mod project;
pub mod requirements;

/// The one release that builds environments, and that the nodes get.
pub const UV_VERSION: &str = "0.13.15";
