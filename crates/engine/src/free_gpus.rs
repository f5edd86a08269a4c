//! Asks a scheduler that is not on our own machines how many GPUs are free. Without an answer that stays unknown.

use inspan_core::Status;
use inspan_core::jobs::{RAY_HTTP, free};

use crate::Transport;
use crate::schedulers::ray::Dashboard;
use crate::transport::Input;

pub async fn ask_slurm(transport: &Transport, status: &mut Status) {
    let listed = transport.run(free::ASK_SLURM, &[], Input::default()).await;
    status.count_free(listed.ok().and_then(|listed| free::in_slurm(&listed)));
}

pub async fn ask_ray(transport: &Transport, dashboard: &Dashboard, status: &mut Status) {
    let args = [&*dashboard.address, &dashboard.token_file, "GET", free::RAY_PATH];
    let printed = transport.run(&format!("{RAY_HTTP}\nray_http \"$@\""), &args, Input::default()).await;
    status.count_taken(printed.ok().and_then(|printed| free::taken_in_ray(&printed)));
}
