//! Whether every node has the shared folder mounted, and can write there.

use super::disk::fullness;
use crate::health::parse::df::{self, Usage};
use crate::health::parse::{Ending, Ran, last_words};
use crate::health::quick::{Fleet, Machine, commonest};
use crate::health::report::{Finding, Verdict, merged_if_all_fail};

const MOUNT: &str = "check the mount and its server; `inspan up` restores its own";

struct View {
    ran: Ran,
    inode: Option<String>,
    usage: Option<Usage>,
    /// To a user who has no sudo, and need not be among those who may write there.
    is_closed: bool,
}

impl View {
    fn of(machine: &Machine) -> Self {
        let ran = machine.ran("shared");
        let inode = machine.sections.value("shared", "inode").map(str::to_owned);
        let is_closed = machine.has("guest") && machine.sections.flag("shared", "closed");
        Self { usage: df::parse(&ran.text).pop(), inode, ran, is_closed }
    }

    fn is_on_root_disk(&self) -> bool {
        self.usage.as_ref().is_some_and(|usage| usage.mount == "/")
    }
}

pub fn judge(fleet: &Fleet) -> Vec<Finding> {
    let Some(folder) = &fleet.cluster.shared else { return Vec::new() };
    let views: Vec<View> = fleet.machines.iter().map(View::of).collect();
    // The node that serves the folder has it on its own disk, under the inode number that the others see.
    let served = commonest(views.iter().filter(|view| !view.is_on_root_disk()).filter_map(|view| view.inode.as_ref()));
    let can_tell = served.is_some() || views.iter().filter(|view| view.is_on_root_disk()).count() > 1;
    let judge = |view: &View| {
        let room = view.usage.clone().map(|usage| fullness(&Usage { mount: folder.clone(), ..usage }, fleet.limits()));
        match (view.ran.ending, room.filter(|room| room.verdict != Verdict::Pass)) {
            (Ending::Hung, _) => Finding::fail(format!("{folder} does not answer"), MOUNT),
            _ if can_tell && view.is_on_root_disk() && view.inode.as_ref() != served.map(|(inode, _)| inode) => {
                Finding::fail(format!("{folder} is not mounted: it is a folder of this node's own"), MOUNT)
            }
            (Ending::Succeeded, None) => Finding::pass(format!("{folder} is mounted and can be written")),
            (Ending::Succeeded, Some(room)) => room,
            (_, Some(room)) if room.verdict == Verdict::Fail => room,
            _ if view.is_closed => {
                Finding::unknown(format!("this login may not write in {folder}"), "ask to be added to `users`")
            }
            _ => {
                let error = last_words(view.ran.text.lines().last().unwrap_or_default());
                let why = error.rsplit(": ").next().unwrap_or_default();
                Finding::fail(format!("{folder} cannot be written: {why}"), MOUNT)
            }
        }
    };
    let findings = views.iter().zip(&fleet.machines).map(|(view, machine)| judge(view).on([machine.name()]));
    // When it fails for all, the server is at fault.
    merged_if_all_fail(findings.collect())
}
