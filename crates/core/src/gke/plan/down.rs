//! Towards nothing: remove whatever carries our mark, whether or not the file still asks for it.

use crate::{Action, Code, Harm, Problem, counted};

use super::super::bill;
use super::super::observation::Owner;
use super::super::resource::Kind;
use super::{PlanBuilder, conflict};
use crate::Billed;

impl PlanBuilder<'_> {
    pub(super) fn down(&mut self, delete_data: bool) -> Vec<Billed> {
        let (settings, observation) = (self.settings, self.observation);
        self.check_others();
        let mut bill = Vec::new();
        for found in observation.ours(settings).iter().rev() {
            let (detail, harm) = match found.id.kind {
                Kind::Filestore if !delete_data => {
                    bill.extend(bill::of_found(observation, found));
                    continue;
                }
                Kind::Filestore => (String::new(), Some(Harm::DeletesData("the files in /shared".to_owned()))),
                Kind::Pool => (counted(observation.pool_size(found) as usize, "node"), None),
                Kind::Cluster => (String::new(), self.ends_work()),
                _ => (String::new(), None),
            };
            self.show(&found.id, Action::Remove, detail, harm);
            // Pools go with their cluster.
            if found.id.kind != Kind::Pool {
                self.delete(found);
            }
        }
        bill.push(bill::of_reservation(settings));
        bill
    }

    fn check_others(&mut self) {
        let (settings, observation) = (self.settings, self.observation);
        let (wanted, has_cluster) = (settings.resources(), observation.has_our_cluster(settings));
        for found in observation.all(settings) {
            let (id, has_our_name) = (&found.id, wanted.iter().any(|resource| resource.id == found.id));
            match found.owner(settings) {
                Owner::Stranger if id.kind == Kind::Pool && has_cluster => self.problems.add(Problem::new(
                    Code::NotOurs,
                    format!("inspan did not create {id}, which would be deleted with the cluster"),
                    "delete that pool yourself, then run this again",
                )),
                // The file names the wrong zone, and part of that cluster would go.
                Owner::Namesake { .. } if has_our_name => self.problems.extend(conflict(settings, &found)),
                // No reason to leave our own machines running.
                Owner::Stranger if has_our_name && id.kind != Kind::Pool => {
                    self.warnings.push(format!("{id} stays, because inspan did not create it"));
                }
                _ => {}
            }
        }
    }
}
