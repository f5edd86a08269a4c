//! How far a transfer has come. The threads that move bytes write it, and a timer tells the reporter.

use std::io::{self, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use inspan_core::{Event, without_controls};
use serde::Serialize;

use crate::Reporter;

const PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Reading>>);

#[derive(Default)]
struct Reading {
    /// With all of the current file.
    begun: Moved,
    file: String,
    size: u64,
    done: u64,
}

/// The files that were written, and their whole sizes.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Moved {
    pub files: usize,
    pub bytes: u64,
}

impl Meter {
    fn reading(&self) -> MutexGuard<'_, Reading> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The file before it is then complete.
    pub fn begin(&self, file: &str, size: u64) {
        let mut reading = self.reading();
        let begun = Moved { files: reading.begun.files + 1, bytes: reading.begun.bytes.saturating_add(size) };
        *reading = Reading { begun, file: file.to_owned(), size, done: 0 };
    }

    /// How many bytes of the current file are there.
    pub fn reach(&self, done: u64) {
        let mut reading = self.reading();
        reading.done = done.min(reading.size);
    }

    /// Begins a file, which moves as it is read.
    pub fn count(&self, file: &str, size: u64, bytes: impl Read) -> impl Read {
        self.begin(file, size);
        Counted { bytes, done: 0, meter: self.clone() }
    }

    pub fn moved(&self) -> Moved {
        self.reading().begun
    }

    pub async fn show_during<T>(&self, reporter: &dyn Reporter, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            if let Ok(result) = tokio::time::timeout(PAUSE, &mut work).await {
                return result;
            }
            self.event().into_iter().for_each(|event| reporter.report(event));
        }
    }

    fn event(&self) -> Option<Event> {
        let Reading { begun, file, size, done } = &*self.reading();
        (begun.files > 0).then(|| Event::Moved {
            bytes: begun.bytes - (size - done),
            file: without_controls(file).replace(['\n', '\t'], " "),
            percent: done.saturating_mul(100).checked_div(*size).unwrap_or(100),
        })
    }
}

struct Counted<R> {
    bytes: R,
    done: u64,
    meter: Meter,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.done += count as u64;
        self.meter.reach(self.done);
        Ok(count)
    }
}
