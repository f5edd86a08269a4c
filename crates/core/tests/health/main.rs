//! All of the crate's integration tests, in one binary. The fixtures are model-written, in the programs' formats.

mod deep;
mod fixtures;
mod gpus;
mod hosts;
mod logs;
mod matmul;
mod periodic;
mod properties;
mod rdma;
mod reference;
mod scripts;
