//! Tests against real daemons. Each test owns one cluster and takes it through several checks, to share its cost.

#![allow(clippy::unwrap_used)]

mod access;
mod base;
mod built_slurm;
mod colleague;
mod containers;
mod daily;
mod day;
mod diagnosis;
mod driver;
mod existing_slurm;
mod faults;
mod guard;
mod guests;
mod hangs;
mod interruptions;
mod jobs;
mod leaks;
mod maintenance;
mod matmul;
mod monitoring;
mod old_ray;
mod own_hosts;
mod packages;
mod profiles;
mod python;
mod quirks;
mod ray;
mod ray_sub;
mod recovery;
mod rented_containers;
mod results;
mod second_life;
mod site;
mod slurm;
mod team;
mod upgrade;
mod virtual_machines;
