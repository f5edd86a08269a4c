//! Clusters on machines that inspan sets up itself: from their facts, through a stack's resources, to a plan.

pub mod artifact;
pub mod facts;
pub mod fleet;
pub mod plan;
pub mod resource;
pub mod stacks;
pub mod status;
