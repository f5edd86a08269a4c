//! A process that runs beside a test, with its output in files. It is killed when dropped.

use std::fs::File;
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::{Run, wait_until};

pub struct Background {
    child: Child,
    folder: TempDir,
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = |name| File::create(folder.path().join(name)).unwrap();
        Self { child: command.stdout(file("out")).stderr(file("err")).spawn().unwrap(), folder }
    }

    pub fn so_far(&self) -> Run {
        let text = |name| std::fs::read_to_string(self.folder.path().join(name)).unwrap();
        Run { code: -1, stdout: text("out"), stderr: text("err") }
    }

    #[track_caller]
    pub fn wait_for(&mut self, words: &str) {
        wait_until(words, || {
            let (has_ended, run) = (self.child.try_wait().unwrap().is_some(), self.so_far());
            let has_said = run.stdout.contains(words) || run.stderr.contains(words);
            assert!(has_said || !has_ended, "it ended without saying `{words}`: {run:#?}");
            has_said
        });
    }

    pub fn interrupt(self) -> Run {
        Run::of(Command::new("kill").args(["-INT", &self.child.id().to_string()])).ok();
        self.finish()
    }

    #[track_caller]
    pub fn finish(mut self) -> Run {
        wait_until("it has ended", || self.child.try_wait().unwrap().is_some());
        Run { code: self.child.wait().unwrap().code().unwrap_or(-1), ..self.so_far() }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("in the background: {:#?}", self.so_far());
        }
    }
}
