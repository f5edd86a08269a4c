//! `serve`, `check --report` and `status --watch`, through the built program, a browser and a fuzzer.

#![allow(clippy::unwrap_used)]

mod fuzz;
mod guards;
mod history;
mod kubernetes;
mod page;
mod sandbox;
mod server;
mod suggestions;
mod tools;
mod usage;
mod work;
