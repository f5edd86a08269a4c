//! Scripts that systemd runs again and again, as root.

use serde_json::json;

use super::{service, unit_file};
use crate::machines::{File, Node, PACKAGES, Resource, Unit, file_id};
use crate::template::render;
use crate::{Problem, quote};

pub(in crate::machines::stacks) struct Timer<'a> {
    pub name: &'a str,
    pub purpose: &'a str,
    /// From the end of one run to the start of the next.
    pub seconds: u32,
    pub program: File,
    /// Ids of what the program needs on its node.
    pub needs: Vec<String>,
}

impl Timer<'_> {
    pub fn resources(self, node: &Node) -> Result<Vec<Resource>, Problem> {
        let Self { name, purpose, seconds, program, needs } = self;
        let values = json!({ "purpose": purpose, "seconds": seconds, "program": program.path });
        let timer = unit_file(&format!("{name}.timer"), render(include_str!("templates/timer.j2"), values.clone())?);
        let job = unit_file(&format!("{name}.service"), render(include_str!("templates/timer.service.j2"), values)?);
        let line = format!("while :; do {}; sleep {seconds}; done", quote(&program.path));
        let unit = Resource::unit(node.name, Unit::new(&format!("{name}.timer"), [file_id(&timer.path)]));
        let unit = unit.after_own([PACKAGES.to_owned(), file_id(&job.path), file_id(&program.path)]).after_own(needs);
        let files = [program, job, timer].map(|file| Resource::file(node.name, file));
        Ok(files.into_iter().chain(service(node, &format!("{name}.timer"), "root", &line)).chain([unit]).collect())
    }
}
