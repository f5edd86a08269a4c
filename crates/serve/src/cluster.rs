//! The clusters of this machine, and what the server keeps for each.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use inspan_core::{State, Status, Suggestions, spec};
use inspan_engine::{Consent, Definition, Saved, Store};

use crate::failure::{Failure, Result};
use crate::model::{Kind, Operation, Progress};
use crate::operation::{Slot, busy};
use crate::watch::Watchers;
use crate::worker::RequestWorkers;
use crate::{history, locked};

const SAVED: &str = "cluster.json";
const OPERATION: &str = "operation.json";

#[derive(Default)]
pub struct Clusters(Mutex<HashMap<String, Arc<Cluster>>>);

pub struct Cluster {
    pub name: String,
    pub store: Arc<Store>,
    /// For `up` and `down`.
    pub lifecycle: Arc<Slot>,
    pub checking: Arc<Slot>,
    pub workers: RequestWorkers,
    pub watchers: Watchers,
    parsed: Mutex<Option<(Stamp, Arc<Remembered>)>>,
    /// The history's length when the lock was last found free.
    settled_at: Mutex<u64>,
}

/// The inode and the time of change. Each save replaces the file.
type Stamp = (u64, i64, i64);

/// What the engine saved, from here or from the command line.
pub struct Remembered {
    pub saved: Saved,
    pub definition: Definition,
}

impl Clusters {
    pub fn all(&self) -> Result<Vec<Arc<Cluster>>> {
        Store::names_with(&[SAVED, OPERATION])?.iter().map(|name| self.named(name)).collect()
    }

    pub fn find(&self, name: &str) -> Result<Arc<Cluster>> {
        let is_known = |store: Store| [SAVED, OPERATION].iter().any(|file| store.path(file).exists());
        if spec::check_name(name).is_ok() && is_known(Store::of(name)?) { self.named(name) } else { Err(unknown()) }
    }

    /// Whether or not it exists. The name must be valid.
    pub fn named(&self, name: &str) -> Result<Arc<Cluster>> {
        let mut clusters = locked(&self.0);
        if let Some(cluster) = clusters.get(name) {
            return Ok(Arc::clone(cluster));
        }
        let store = Arc::new(Store::of(name)?);
        let cluster = Arc::new(Cluster {
            name: name.to_owned(),
            lifecycle: Slot::new(Arc::clone(&store), OPERATION),
            checking: Slot::new(Arc::clone(&store), "checking.json"),
            store,
            workers: RequestWorkers::default(),
            watchers: Watchers::default(),
            parsed: Mutex::default(),
            settled_at: Mutex::default(),
        });
        clusters.insert(name.to_owned(), Arc::clone(&cluster));
        Ok(cluster)
    }
}

pub fn unknown() -> Failure {
    Failure::new(StatusCode::NOT_FOUND, "this server knows no cluster of that name", "GET /clusters lists them")
}

impl Cluster {
    pub fn remembered(&self) -> Result<Option<Arc<Remembered>>> {
        let Ok(found) = self.store.path(SAVED).metadata() else { return Ok(None) };
        let (stamp, mut parsed) = ((found.ino(), found.ctime(), found.ctime_nsec()), locked(&self.parsed));
        if parsed.as_ref().is_none_or(|(earlier, _)| *earlier != stamp) {
            let Some(saved) = self.store.load()? else { return Ok(None) };
            *parsed = Some((stamp, Arc::new(Remembered { definition: saved.definition()?, saved })));
        }
        Ok(parsed.as_ref().map(|(_, remembered)| Arc::clone(remembered)))
    }

    /// Unless it was taken down.
    pub fn live(&self) -> Result<Option<Arc<Remembered>>> {
        Ok(self.remembered()?.filter(|remembered| remembered.saved.state != State::Terminated))
    }

    /// For work that needs the cluster to be there.
    pub fn require_live(&self) -> Result<Arc<Remembered>> {
        let gone = || Failure::conflict(format!("the cluster `{}` is not up", self.name), "see its `state`");
        self.live()?.ok_or_else(gone)
    }

    /// The file of a cluster that is up, or of one that never got that far.
    pub fn standing_file(&self) -> Result<Option<Definition>> {
        if let Some(live) = self.live()? {
            return Ok(Some(live.definition.clone()));
        }
        let latest = self.lifecycle.latest()?;
        let unfinished =
            latest.filter(|record| record.operation.kind == Kind::Up && record.operation.state != Progress::Succeeded);
        unfinished.map(|record| record.definition()).transpose()
    }

    pub fn suggestions(&self) -> Suggestions {
        let known = self.remembered().ok().flatten().map(|known| known.definition.suggestions());
        known.unwrap_or_else(|| Suggestions { name: Some(self.name.clone()), file: None })
    }

    /// Whether an `up` or `down` runs on this machine. `status` takes the lock too, for a moment, but adds no history.
    pub fn is_locked(&self) -> Result<bool> {
        let (mut settled_at, length) = (locked(&self.settled_at), history::length(&self.store));
        if *settled_at == length {
            return Ok(false);
        }
        let Some(lock) = self.store.try_lock()? else { return Ok(true) };
        // A process that another thread is just starting would keep it for a moment.
        let _ = lock.unlock();
        *settled_at = length;
        self.watchers.renew();
        Ok(false)
    }

    /// Refuses while `up` or `down` runs, here or on the command line.
    pub async fn require_idle(&self) -> Result<()> {
        if self.lifecycle.latest()?.is_some_and(|record| record.operation.state == Progress::Running) {
            return Err(busy());
        }
        self.store.lock().await.map(drop).map_err(|problem| Failure::conflict(problem.cause, problem.fix))
    }

    pub fn start_up(self: &Arc<Self>, definition: Definition, consent: Consent) -> Result<Operation> {
        let (cluster, definition) = (Arc::clone(self), Definition { remembered: false, ..definition });
        self.lifecycle.start(Kind::Up, definition, async move |definition, approver| {
            let status = cluster.settled(definition.backend().up(consent, approver)).await?;
            let fix = "the nodes stay up; once the cause is fixed, retry";
            (status.state == State::Ready).then_some(()).ok_or_else(|| Failure::conflict(status.stack_detail, fix))
        })
    }

    pub fn start_down(self: &Arc<Self>, definition: Definition, consent: Consent) -> Result<Operation> {
        let cluster = Arc::clone(self);
        self.lifecycle.start(Kind::Down, definition, async move |definition, approver| {
            // A file that the engine never saved changed nothing, and its machines may be someone else's.
            if definition.remembered {
                cluster.settled(definition.backend().down(consent, approver)).await?;
            }
            Ok(())
        })
    }

    /// What watchers saw before or during the work no longer holds after it.
    async fn settled(&self, work: impl Future<Output = inspan_engine::Result<Status>>) -> Result<Status> {
        self.watchers.reset(None);
        let status = work.await;
        self.watchers.reset(status.as_ref().ok().cloned());
        Ok(status?)
    }
}
