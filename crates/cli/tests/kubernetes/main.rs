//! Tests against a real Kubernetes control plane, and real kubelets. Each takes one bed through several checks.

#![allow(clippy::unwrap_used)]

mod changes;
mod checks;
mod files;
mod gke;
mod guard;
mod hangs;
mod images;
mod jobs;
mod k3s;
mod monitoring;
mod ownership;
mod placement;
mod preflight;
mod queue;
mod ray;
mod rdma;
mod results;
mod schemas;
mod slurm;
mod upgrade;
