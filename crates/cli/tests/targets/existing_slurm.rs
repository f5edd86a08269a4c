//! The target `slurm` with no login host, so that inspan's own scripts run here, on stand-ins for Slurm's commands.

use http::request::Parts;
use inspan_core::spec::StackName;

use crate::world::{FILE, Load, World, file};
use crate::{dashboard, loopback};

pub const TARGET: &str = "slurm: {nodes: 2, assume_shared: true}";
pub const RAY_TOKEN: &str = "the-token-of-the-dashboard";

/// With an allocation, whose dashboard gives the status that `refusal` chooses, if any.
pub fn with_ray(load: Load, refusal: impl Fn(&Parts) -> Option<u16> + Send + Sync + 'static) -> World {
    let port = loopback::serve(move |head, _, _| {
        let refusal = if loopback::has_token(head, RAY_TOKEN) { refusal(head) } else { Some(401) };
        // As a Ray before 2.52 does.
        let refusal = refusal.or((!head.headers.contains_key("user-agent")).then_some(500));
        let answer =
            dashboard::answer(head.uri.path(), load).map_or((404, String::new()), |own| (200, own.to_string()));
        // A dashboard that is dying hangs up.
        (load != Load::Unknown).then(|| refusal.map_or(answer, |status| (status, String::new())))
    });
    let world = World::new(&file(TARGET, StackName::Ray));
    world.user.write("fakes/token", RAY_TOKEN);
    let (token, nodes) = (world.user.path("fakes/token"), "gpu-0=10.0.0.1=8=no gpu-1=10.0.0.2=8=no");
    // By name: for an address in 127/8, inspan would look for Ray among this machine's processes.
    let ready =
        format!("dashboard=localhost:{port}\ntoken_file={}\nattach=attach.sh\nnodes={nodes}\n", token.display());
    world.user.write("fakes/ray-cluster", ready);
    world.inspan(&format!("up {FILE} --yes")).ok();
    world
}
