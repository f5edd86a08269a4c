//! `cp` against the real `cp -r`, and what it leaves when it is cut off or lied to.

use std::fs;
use std::os::unix::fs::{chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use inspan_test_support::{Background, Run, User, needs_root, repository, wait_until};
use tar::EntryType;

use crate::tree::{self, ODD_NAMES, describe, file, set_mode};
use crate::user_of;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    Up,
    Down,
}

const BOTH: [Way; 2] = [Way::Up, Way::Down];

struct Sides {
    user: User,
    way: Way,
    from: PathBuf,
    to: PathBuf,
}

impl Sides {
    fn new(way: Way) -> Self {
        let user = user_of("hosts: head");
        let (here, node) = (user.path("here"), user.path("node"));
        let (from, to) = if way == Way::Up { (here, node) } else { (node, here) };
        tree::sources(&from);
        tree::destinations(&to);
        Self { user, way, from, to }
    }

    fn copy(&self, source: &str, destination: &str) -> Command {
        let there = |path| format!("../c.yaml:{path}");
        let paths =
            if self.way == Way::Up { [source.into(), there(destination)] } else { [there(source), destination.into()] };
        let mut command = self.user.command(&["cp", "--", &paths[0], &paths[1]]);
        command.current_dir(self.user.path("here"));
        command
    }

    fn really_copy(&self, source: &str, destination: &str) -> Command {
        let mut command = Command::new("cp");
        command.arg("-r").arg(self.from.join(source)).arg(self.to.join(destination));
        command
    }

    fn has_draft(&self) -> bool {
        describe(&self.to).keys().any(|path| path.to_string_lossy().contains(".inspan-"))
    }
}

impl Drop for Sides {
    fn drop(&mut self) {
        let _ = Command::new("chmod").args(["-R", "u+rwx"]).arg(self.user.path("")).status();
    }
}

/// `prepare` gets both trees, and `run` both commands.
fn compare(cases: &[(&str, &str)], prepare: impl Fn(&Sides), run: impl Fn(Command) -> Run) {
    let mut differences = String::new();
    for (way, (source, destination)) in BOTH.into_iter().flat_map(|way| cases.iter().map(move |case| (way, case))) {
        let [ours, real] = [way; 2].map(Sides::new);
        [&ours, &real].into_iter().for_each(&prepare);
        let (ran, expected) = (run(ours.copy(source, destination)), run(real.really_copy(source, destination)));
        let (got, wanted) = (describe(&ours.to), describe(&real.to));
        let differing = got.keys().chain(wanted.keys()).find(|path| got.get(*path) != wanted.get(*path));
        if differing.is_some() || (ran.code == 0) != (expected.code == 0) {
            let detail = differing.map(|path| (path, got.get(path), wanted.get(path)));
            differences += &format!("{way:?} {source:?} {destination:?}: {detail:?}\n  {ran:?}\n  {expected:?}\n");
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

fn plainly(mut command: Command) -> Run {
    Run::of(&mut command)
}

/// As one whom permissions bind, also if that is root.
fn unprivileged(command: Command) -> Run {
    if !rustix::process::getuid().is_root() {
        return plainly(command);
    }
    let mut bound = Command::new("setpriv");
    bound.args(["--bounding-set=-all", "--inh-caps=-all"]).arg(command.get_program()).args(command.get_args());
    bound.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Run::of(bound.current_dir(command.get_current_dir().unwrap_or(Path::new("."))))
}

fn make(program: &str, path: PathBuf, arguments: &[&str]) {
    Run::of(Command::new(program).arg(path).args(arguments)).ok();
}

#[test]
fn a_file_goes_where_cp_puts_it() {
    let onto =
        ["new", "new/", "absent/new", "private", "private/", "alias", "dangling", "data", "old", "clash", "team"];
    let others =
        [("large", "private"), ("empty", "private"), ("absent", "new"), ("file/", "new"), ("/proc/version", "new")];
    compare(&[&onto.map(|destination| ("file", destination))[..], &others].concat(), |_| {}, plainly);
}

#[test]
fn a_folder_goes_where_cp_puts_it() {
    let onto = ["new", "new/", "absent/new", "private", "dangling", "data", "old", "clash", "linked", "team"];
    let contents = [("run/.", "new"), ("run/.", "old/run"), ("run/.", "data/"), ("run/sub/..", "disk"), ("run//", ".")];
    compare(&[&onto.map(|destination| ("run", destination))[..], &contents].concat(), |_| {}, plainly);
}

#[test]
fn a_link_is_followed_where_cp_follows_it() {
    let to_folder =
        [("latest", "new"), ("latest/", "new"), ("latest/", "disk"), ("latest/.", "disk"), ("latest", "data")];
    let others = [("newest", "private"), ("newest", "old"), ("broken", "new"), ("broken/", "new"), ("latest/a", "new")];
    compare(&[to_folder, others].concat(), |_| {}, plainly);
}

#[test]
fn odd_names_arrive_as_with_cp() {
    let paths = ODD_NAMES.map(|name| format!("odd/{name}"));
    let cases = paths.iter().map(|path| (&**path, "disk")).chain([("file", "-n\n"), ("odd", "new"), ("odd/.", "disk")]);
    compare(&cases.collect::<Vec<_>>(), |_| {}, plainly);
}

#[test]
fn what_is_forbidden_fails_as_with_cp_and_the_rest_arrives() {
    let forbid = |sides: &Sides| {
        for (path, mode) in
            [(sides.from.join("run/a"), 0), (sides.to.join("private"), 0o400), (sides.to.join("disk"), 0o555)]
        {
            set_mode(path, mode);
        }
        fs::remove_file(sides.from.join("run/twin")).unwrap();
    };
    let cases = [
        ("run", "new"),
        ("run/a", "new"),
        ("run/sealed", "new"),
        ("file", "private"),
        ("file", "disk"),
        ("file", "disk/x"),
    ];
    compare(&cases, forbid, unprivileged);
}

#[test]
fn a_fifo_is_made_anew_and_written_into() {
    compare(
        &[("run", "new"), ("run/pipe", "private")],
        |sides| make("mkfifo", sides.from.join("run/pipe"), &[]),
        plainly,
    );
    for sides in BOTH.map(Sides::new) {
        make("mkfifo", sides.to.join("pipe"), &[]);
        let (before, reader) = (describe(&sides.to), Background::start(Command::new("cat").arg(sides.to.join("pipe"))));
        plainly(sides.copy("file", "pipe")).ok();
        assert_eq!(describe(&sides.to), before);
        assert_eq!(reader.finish().stdout, "new file");
    }
}

#[test]
#[ignore = "run by scripts/test"]
fn owners_and_devices_stay_as_with_cp() {
    needs_root();
    let prepare = |sides: &Sides| {
        for path in
            [sides.to.join("private"), sides.to.join("old/run/a"), sides.to.join("team"), sides.from.join("file")]
        {
            chown(path, Some(1234), Some(4321)).unwrap();
        }
        set_mode(sides.to.join("team"), 0o2775);
        // The test's own twins of /dev/null and /dev/full.
        for (path, minor) in
            [(sides.to.join("null"), "3"), (sides.to.join("full"), "7"), (sides.from.join("run/null"), "3")]
        {
            make("mknod", path, &["c", "1", minor]);
        }
    };
    let onto = ["private", "new", "null", "full"].map(|destination| ("file", destination));
    compare(
        &[onto, [("run", "old"), ("run", "team"), ("run", "null"), ("run/null", "new")]].concat(),
        prepare,
        plainly,
    );
}

#[test]
#[ignore = "run by scripts/test"]
fn a_disk_without_room_costs_no_existing_file() {
    needs_root();
    for sides in BOTH.map(Sides::new) {
        let mut script = Command::new("unshare");
        let copy = sides.copy("large", "disk/x");
        script.arg("--mount").arg(repository("crates/cli/tests/files/small-disk.sh")).arg(sides.to.join("disk"));
        script.arg(copy.get_program()).args(copy.get_args()).current_dir(sides.user.path("here"));
        let run = Run::of(script.envs(copy.get_envs().filter_map(|(name, value)| Some((name, value?)))));
        assert_eq!(
            run.says(&["No space left"]).stdout,
            "200k 1000: 1 x 1000\n400k 1000: 1 x 1000\n700k 250000: 0 x 300000\n"
        );
    }
}

#[test]
fn a_lost_connection_changes_nothing() {
    for (way, link) in [(Way::Up, "cut-in"), (Way::Down, "cut-out")] {
        let sides = Sides::new(way);
        file(sides.to.join("old/large"), 0o600, "old");
        let before = describe(&sides.to);
        // The first two end between entries, where tar sees nothing wrong.
        let between = if way == Way::Up { 1024 } else { 1024 + 26 };
        for (source, destination, bytes) in [
            ("run/sub", "new", between - 512),
            ("file", "old", between),
            ("large", "old", 100_000),
            ("large", "new", 100_000),
        ] {
            Run::of(sides.copy(source, destination).env("LINK", link).env("BYTES", bytes.to_string())).exits(1);
            assert_eq!(describe(&sides.to), before, "{way:?} {source} {destination}");
        }
    }
}

fn stalled(sides: &Sides) -> std::process::Child {
    file(sides.from.join("large"), 0o644, vec![1; 2 << 20]);
    let link = if sides.way == Way::Up { "stalled-in" } else { "stalled-out" };
    let child =
        sides.copy("large", "private").env("LINK", link).env("BYTES", "1000000").process_group(0).spawn().unwrap();
    wait_until("the copy has begun", || sides.has_draft());
    child
}

#[test]
fn an_interrupted_or_killed_copy_changes_nothing() {
    for (way, (signal, whom)) in BOTH.into_iter().flat_map(|way| [(way, ("-INT", "-")), (way, ("-KILL", ""))]) {
        let sides = Sides::new(way);
        let before = describe(&sides.to);
        let mut child = stalled(&sides);
        Run::of(Command::new("kill").args([signal, "--", &format!("{whom}{}", child.id())])).ok();
        assert!(!child.wait().unwrap().success());
        wait_until("the draft is gone", || !sides.has_draft());
        assert_eq!(describe(&sides.to), before, "{way:?} {signal}");
    }
}

#[test]
fn a_pod_is_rid_of_its_draft_before_it_is_deleted() {
    let sides = Sides::new(Way::Up);
    let before = describe(&sides.to);
    let mut child = stalled(&sides);
    let script = repository("crates/engine/src/access/copy/settle.sh");
    wait_until("the draft is gone", || {
        Run::of(Command::new("sh").arg(&script).arg(&sides.to)).ok();
        !sides.has_draft()
    });
    assert_eq!(describe(&sides.to), before);
    child.kill().and_then(|()| child.wait()).unwrap();
}

#[test]
fn on_the_login_host_nothing_is_copied_onto_itself() {
    let sides = Sides::new(Way::Down);
    sides.user.write("c.yaml", "version: 1\nname: demo\ntarget: {slurm: {nodes: 1, assume_shared: true}}\n");
    for program in ["sinfo", "squeue", "sbatch", "scontrol"] {
        symlink(repository("crates/cli/tests/targets/fakes/slurm.sh"), sides.user.path("bin").join(program)).unwrap();
    }
    ["fakes/ran", "fakes/queue"].into_iter().for_each(|name| sides.user.write(name, ""));
    let copy = |source, destination| Run::of(sides.copy(source, destination).env("FAKES", sides.user.path("fakes")));
    copy("latest/", "new").ok();
    assert_eq!(fs::read(sides.to.join("new/a")).unwrap(), b"new run/a");
    let before = describe(&sides.from);
    for (source, destination) in [("file", "../node"), ("file", "../node/newest"), ("run", "../node/run/sub")] {
        copy(source, destination).exits(1).says(&["onto or into itself"]);
    }
    assert_eq!(describe(&sides.from), before);
}

#[test]
fn a_node_cannot_write_outside_the_destination() {
    let (folder, regular, link) = (EntryType::Directory, EntryType::Regular, EntryType::Symlink);
    let forgeries: [&[(&str, EntryType, &str)]; 7] = [
        &[("./private", regular, "")],
        &[("./run/../private", regular, "")],
        &[("./run/out", link, "../disk"), ("./run/out/x", regular, "")],
        &[("./run/out", link, "../private"), ("./run/out", regular, "")],
        &[("./run/out", EntryType::Link, "private")],
        // An earlier download left these two links.
        &[("./run/to-file", regular, "")],
        &[("./run/to-folder", folder, ""), ("./run/to-folder/x", regular, "")],
    ];
    for entries in forgeries {
        let sides = Sides::new(Way::Down);
        fs::create_dir(sides.to.join("run")).unwrap();
        symlink("../private", sides.to.join("run/to-file")).unwrap();
        symlink("../disk", sides.to.join("run/to-folder")).unwrap();
        let mut archive = tar::Builder::new(Vec::new());
        for (path, kind, target) in [&[("./run", folder, "")], entries].concat() {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_link_name_literal(target).unwrap();
            header.set_entry_type(kind);
            header.set_mode(0o755);
            header.set_size(0);
            header.set_cksum();
            archive.append(&header, std::io::empty()).unwrap();
        }
        sides.user.write("forged.tar", archive.into_inner().unwrap());
        let before = describe(&sides.to);
        let run = Run::of(sides.copy("run", ".").env("LINK", "forged").env("ARCHIVE", sides.user.path("forged.tar")));
        assert_eq!(describe(&sides.to), before, "{entries:?}");
        run.exits(1).says(&[if entries[0].0.contains("to-") { "is a link" } else { "not asked for" }]);
    }
}
