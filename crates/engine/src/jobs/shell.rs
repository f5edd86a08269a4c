//! `run --interactive`: an ordinary job that only waits, and a shell that joins it on its first node.

use inspan_core::jobs::{Job, argv};
use inspan_core::{Code, tail};

use super::{Request, follow};
use crate::{Access, Error, Reporter, Result, Scheduler};

pub(super) const HOLD: &str = include_str!("scripts/hold-shell.sh");
/// What `hold-shell.sh` prints before its folder.
const READY: &str = "inspan: the shell's settings are in ";

/// A job that is ready for its shell.
pub struct Shell {
    pub job: Job,
    folder: String,
}

impl Shell {
    /// Waits for the job's turn.
    pub async fn await_turn(scheduler: &dyn Scheduler, id: &str, reporter: &dyn Reporter) -> Result<Self> {
        let (mut log, mut folder) = (String::new(), None);
        let read = |bytes: &[u8]| {
            log.push_str(&String::from_utf8_lossy(bytes));
            folder = log.split_once(READY).and_then(|(_, rest)| Some(rest.split_once('\n')?.0.to_owned()));
            folder.is_none()
        };
        let mut job = follow(scheduler, id, true, reporter, read).await?;
        let Some(folder) = folder else {
            let cause =
                format!("job {id} ended before its shell began: {}", tail(&format!("{log}\n{}", job.detail), 6));
            return Err(Error::new(Code::CommandFailed, cause, "fix that, then run the command again"));
        };
        // Its scheduler was heard before its log was read.
        while job.nodelist.is_empty() && !job.state.is_over() {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            job = scheduler.find(id).await?;
        }
        Ok(Self { job, folder })
    }

    /// On this process's own input and output. The job ends with it, and its exit status is returned.
    pub async fn enter(
        &self,
        scheduler: &dyn Scheduler,
        access: &dyn Access,
        request: &Request,
        terminal: bool,
    ) -> Result<u8> {
        let command = if request.words.is_empty() { vec!["bash".to_owned()] } else { argv(&request.words) };
        let start = ["bash", "-c", include_str!("scripts/enter-shell.sh"), "inspan", &self.folder].map(str::to_owned);
        scheduler.enter(access, &self.job, &[&start, &*command].concat(), terminal).await
    }
}
