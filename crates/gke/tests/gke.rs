//! The cloud side of the GKE target.

mod cloud;
mod model;
mod support;
