//! `sync` with the real rsync at both ends, and the progress of it and of `cp`.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use inspan_test_support::{Background, Run, User, needs_program};
use serde_json::json;

use crate::tree::{self, ODD_NAMES, file, set_mode};
use crate::user_of;

const MIB: usize = 1 << 20;

struct Sides {
    user: User,
    is_up: bool,
    from: PathBuf,
    to: PathBuf,
}

impl Sides {
    fn both() -> [Self; 2] {
        needs_program("rsync");
        [true, false].map(|is_up| {
            let user = user_of("hosts: head");
            let (here, node) = (user.path("here"), user.path("node"));
            let (from, to) = if is_up { (here, node) } else { (node, here) };
            tree::sources(&from);
            set_mode(from.join("run/sealed"), 0o755);
            tree::destinations(&to);
            Self { user, is_up, from, to }
        })
    }

    fn command(&self, words: &[&str], source: &str, destination: &str) -> Command {
        let there = |path| format!("../c.yaml:{path}");
        let paths = if self.is_up { [source.into(), there(destination)] } else { [there(source), destination.into()] };
        let mut command = self.user.command(&[words, &["--", &paths[0], &paths[1]]].concat());
        command.current_dir(self.user.path("here"));
        command
    }

    fn sync(&self, source: &str, destination: &str) -> Run {
        Run::of(&mut self.command(&["sync"], source, destination))
    }

    /// With a file `weights` of 4 MiB, of which `mib` get through.
    fn limited(&self, word: &str, link: &str, mib: usize) -> Command {
        if !self.from.join("big").exists() {
            let mut bytes = vec![0; 4 * MIB];
            fs::File::open("/dev/urandom").unwrap().read_exact(&mut bytes).unwrap();
            file(self.from.join("big/weights"), 0o644, bytes);
        }
        let mut command = self.command(&[word], "big", "disk");
        command.env("LINK", format!("{link}-{}", if self.is_up { "in" } else { "out" }));
        command.env("BYTES", (mib * MIB).to_string());
        command
    }
}

#[track_caller]
fn are_alike(one: &Path, other: &Path) {
    Run::of(Command::new("diff").args(["-r", "--no-dereference"]).arg(one).arg(other)).ok();
}

fn mode(path: PathBuf) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o7777
}

#[test]
#[ignore = "run by scripts/test"]
fn the_destination_becomes_like_the_source_whatever_the_slashes() {
    for sides in Sides::both() {
        assert!(sides.sync("run", "new/deep").ok().starts_with("Updated 8 files"));
        for (source, destination) in
            [("run", "new/deep"), ("run/", "new/deep"), ("run/.", "new/deep/"), ("latest", "new/deep")]
        {
            assert_eq!(sides.sync(source, destination).ok(), "Already up to date\n");
        }
        file(sides.from.join("run/sub/more"), 0o644, "12345");
        set_mode(sides.from.join("run/.hidden"), 0o700);
        let run = Run::of(&mut sides.command(&["sync", "--json"], "run", "new/deep")).exits(0);
        assert_eq!((run.json(), &*run.stderr), (json!({ "files": 1, "bytes": 5 }), ""));
        assert_eq!(mode(sides.to.join("new/deep/.hidden")), 0o700);
        are_alike(&sides.from.join("run"), &sides.to.join("new/deep"));
    }
}

#[test]
#[ignore = "run by scripts/test"]
fn what_the_destination_has_stays_and_what_is_excluded_does_not_come() {
    for sides in Sides::both() {
        Run::of(&mut sides.command(&["sync", "--exclude", "s*/"], "run", "old/run")).ok();
        assert_eq!(fs::read(sides.to.join("old/run/a")).unwrap(), b"new run/a");
        assert!(sides.to.join("old/run/kept").exists() && !sides.to.join("old/run/sub").exists());
        assert_eq!([mode(sides.to.join("old/run")), mode(sides.to.join("old/run/a"))], [0o750, 0o600]);
        sides.sync("run/sub", "data").ok();
        assert!(sides.to.join("data").is_symlink() && sides.to.join("disk/tool").exists());
    }
}

#[test]
#[ignore = "run by scripts/test"]
fn odd_names_stay_text() {
    for sides in Sides::both() {
        sides.sync("odd", "new").ok();
        are_alike(&sides.from.join("odd"), &sides.to.join("new"));
        for name in ODD_NAMES.into_iter().chain(["a[1]"]) {
            file(sides.from.join(name).join(name), 0o644, name);
            sides.sync(name, name).ok();
            are_alike(&sides.from.join(name), &sides.to.join(name));
            sides.sync(&format!("{name}/{name}"), "files/").ok();
            assert_eq!(fs::read(sides.to.join("files").join(name)).unwrap(), name.as_bytes());
        }
        assert_eq!(sides.to.join("files").read_dir().unwrap().count(), ODD_NAMES.len() + 1);
    }
}

#[test]
#[ignore = "run by scripts/test"]
fn a_file_goes_onto_a_file_or_into_a_folder_and_mistakes_change_nothing() {
    for sides in Sides::both() {
        for (source, destination, copy) in [("file", "a/b", "a/b"), ("file", "disk", "disk/file"), ("newest", "c", "c")]
        {
            sides.sync(source, destination).ok();
            are_alike(&sides.from.join("file"), &sides.to.join(copy));
        }
        let before = tree::describe(&sides.to);
        sides.sync("absent", "new").exits(2).says(&["absent does not exist"]);
        sides.sync("run", "private").exits(2).says(&["private is a file"]);
        sides.sync("broken", "new").exits(2).says(&["neither a folder nor a file"]);
        sides.sync("run", "private/new").says(&["Not a directory"]);
        let mut refused = sides.command(&["sync"], "run", "new");
        Run::of(refused.env("LINK", "refused").env("SAYS", "Connection refused"))
            .exits(1)
            .says(&["Connection refused"]);
        assert_eq!(tree::describe(&sides.to), before);
    }
}

#[test]
#[ignore = "run by scripts/test"]
fn an_interrupted_file_is_resumed() {
    for sides in Sides::both() {
        file(sides.to.join("disk/weights"), 0o644, "old");
        Run::of(&mut sides.limited("sync", "brief", 3)).exits(1).says(&["goes on where this one ended"]);
        assert_eq!(fs::read(sides.to.join("disk/weights")).unwrap(), b"old");
        // Too little for the whole file.
        Run::of(&mut sides.limited("sync", "brief", 3)).ok();
        fs::remove_file(sides.to.join("disk/x")).unwrap();
        are_alike(&sides.from.join("big"), &sides.to.join("disk"));
    }
}

#[test]
#[ignore = "run by scripts/test"]
fn a_missing_rsync_is_named_with_its_side() {
    for sides in Sides::both() {
        let bare = sides.user.path("bare");
        fs::create_dir(&bare).unwrap();
        for program in ["sh", "base64"] {
            symlink(Path::new("/usr/bin").join(program), bare.join(program)).unwrap();
        }
        symlink(sides.user.path("bin/ssh"), bare.join("ssh")).unwrap();
        let sync = || sides.command(&["sync"], "run", "new");
        Run::of(sync().env("THERE", &bare)).exits(1).says(&["not installed on ../c.yaml", "`inspan cp -- "]);
        let run = Run::of(sync().env("THERE", "/usr/bin").env("PATH", &bare));
        run.exits(1).says(&["not installed on this machine", "install rsync"]);
        assert!(!sides.to.join("new").exists());
    }
}

#[test]
#[ignore = "run by scripts/test"]
fn progress_shows_on_a_terminal_only() {
    for (sides, word) in ["cp", "sync"].into_iter().flat_map(|word| Sides::both().map(|sides| (sides, word))) {
        let stuck = sides.limited(word, "stuck", 2);
        let words = [stuck.get_program()].into_iter().chain(stuck.get_args()).map(|word| word.to_str().unwrap());
        let mut terminal = Command::new("script");
        terminal.args(["-qfc", &format!("stty cols 100 rows 24; exec {}", inspan_core::join(words)), "/dev/null"]);
        terminal.envs(stuck.get_envs().filter_map(|(name, value)| Some((name, value?))));
        terminal.env("TERM", "xterm").env_remove("NO_COLOR").current_dir(sides.user.path("here"));
        Background::start(terminal.stdin(std::process::Stdio::null())).wait_for("% of weights");
        assert_eq!(Run::of(&mut sides.command(&[word], "big", "new")).exits(0).stderr, "");
    }
}
