//! Clusters on machines that inspan sets up itself: from their facts, through a stack's resources, to a plan.

pub mod artifact;
pub mod facts;
pub mod fleet;
pub mod plan;
pub mod reboot;
pub mod resource;
pub mod stacks;
pub mod status;

pub use self::artifact::{Artifact, PY_SPY_VERSION, Published, Recipe, SigningKey, Wheels, own_python};
pub use self::facts::{Account, Address, Cpus, Facts};
pub use self::fleet::{Fleet, Machine, Member, Node, Roster, Shared};
pub use self::resource::{
    Block, Command, Content, File, Kind, PACKAGES, Packages, Ref, Resource, Unit, block_id, command_id, file_id,
    unit_id,
};
pub use self::status::NodeObservation;
