//! Long work that goes on without its client, and the record by which a later server knows that it was cut short.
//!
//! Invariant: [`Record`] is a stored format. Add to it; never rename or remove.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use inspan_core::Choice;
use inspan_core::record::FORMAT;
use inspan_engine::{Approver, Definition, Store, now};
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Result, Trouble};
use crate::model::{Kind, Operation, Progress};
use crate::worker::{self, Unattended};
use crate::{history, locked};

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub operation: Operation,
    /// The cluster file, since the engine saves none until it has reached the machines.
    text: String,
    folder: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    inventory: Option<String>,
    /// The history's length when it ended. More history means that the command line has been used since.
    history_end: u64,
}

impl Record {
    pub fn definition(&self) -> Result<Definition> {
        let Self { text, folder, inventory, .. } = self.clone();
        Ok(Definition::of_text("the posted file", text, folder, inventory)?)
    }
}

/// Room for one operation at a time.
pub struct Slot {
    store: Arc<Store>,
    file: &'static str,
    running: Mutex<Option<Record>>,
}

impl Slot {
    pub fn new(store: Arc<Store>, file: &'static str) -> Arc<Self> {
        Arc::new(Self { store, file, running: Mutex::default() })
    }

    /// The latest, unless an `up` or `down` from the command line came after it.
    pub fn latest(&self) -> Result<Option<Record>> {
        let running = locked(&self.running);
        if running.is_some() {
            return Ok(running.clone());
        }
        let Some(mut record) = self.store.read::<Record>(self.file)? else { return Ok(None) };
        // A lock ends with its process, so one that can be had was left by a server that stopped.
        if record.operation.state == Progress::Running
            && let Some(_held) = self.hold()?
        {
            record = self.store.read(self.file)?.unwrap_or(record);
            if record.operation.state == Progress::Running {
                let cause = format!("`{}` was interrupted, because the server stopped", record.operation.kind.word());
                let fix = if record.operation.kind == Kind::Up {
                    "retry; it carries on from there"
                } else {
                    "ask for it again"
                };
                self.close(&mut record, Progress::Interrupted, Some(Failure::conflict(cause, fix).trouble))?;
            }
        }
        let is_current =
            record.operation.state == Progress::Running || history::length(&self.store) <= record.history_end;
        Ok(is_current.then_some(record))
    }

    pub fn start(
        self: &Arc<Self>,
        kind: Kind,
        definition: Definition,
        work: impl AsyncFnOnce(&Definition, &dyn Approver) -> Result<()> + Send + 'static,
    ) -> Result<Operation> {
        let mut running = locked(&self.running);
        let held = self.hold()?.ok_or_else(busy)?;
        let operation =
            Operation { kind, state: Progress::Running, stage: None, started: now(), ended: None, error: None };
        let Definition { text, folder, inventory, .. } = definition.clone();
        let record = Record { format: FORMAT, operation: operation.clone(), text, folder, inventory, history_end: 0 };
        self.store.write(self.file, &record)?;
        let (sender, turn) = std::sync::mpsc::channel::<Turn>();
        worker::spawn(async move || {
            let Ok(mut turn) = turn.recv() else { return };
            let on_stage = |text| {
                if let Some(record) = &mut *locked(&turn.slot.running) {
                    record.operation.stage = Some(text);
                }
            };
            turn.outcome = work(&definition, &Unattended(on_stage)).await;
        })?;
        *running = Some(record);
        drop(running);
        let crashed = Failure::conflict("the work stopped unexpectedly", "see the server's output, and ask again");
        // If the thread is gone, dropping the turn records that.
        let _ = sender.send(Turn { slot: Arc::clone(self), held: Some(held), outcome: Err(crashed) });
        Ok(operation)
    }

    fn hold(&self) -> Result<Option<File>> {
        Ok(self.store.hold(&format!("{}.lock", self.file))?)
    }

    fn close(&self, record: &mut Record, state: Progress, error: Option<Trouble>) -> Result<()> {
        record.operation = Operation { state, error, stage: None, ended: Some(now()), ..record.operation.clone() };
        record.history_end = history::length(&self.store);
        Ok(self.store.write(self.file, record)?)
    }
}

pub fn busy() -> Failure {
    let fix = "wait for it to end; its `operation` shows how far it is";
    Failure::conflict("earlier work on this cluster is still running", fix)
}

/// Ends the operation when it is dropped, which a panic does too.
struct Turn {
    slot: Arc<Slot>,
    held: Option<File>,
    outcome: Result<()>,
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut running = locked(&self.slot.running);
        let error = self.outcome.clone().err().map(|failure| failure.trouble);
        let state = if error.is_some() { Progress::Failed } else { Progress::Succeeded };
        if let Some(mut record) = running.take() {
            // With a full disk the record stays as it was, and so reads as interrupted.
            let _ = self.slot.close(&mut record, state, error);
        }
        // Unlocked outright: a process that another thread is just starting shares the descriptor for a moment.
        let _ = self.held.take().map(|file| file.unlock());
    }
}
