//! Stands in for `ssh` and for the machine behind it, so that a thousand hosts fit on one. It runs no command.
//!
//! The hosts are `sim-0`, `sim-1` and so on, behind one bastion. Their state and a log are in `SIMULATED_HOSTS`, where
//! these files change what they do:
//!
//! - `refuse` turns every login away, and `break` fails the workers' Slurm daemons.
//! - `gate` holds each new connection for as long as someone has its lock.
//! - `HOST.probe` has more sections for that host's facts.
//! - `package.sha256` is that of the one package. Without it, the hosts reach their sources themselves.
//! - `calls` gets the host and the name of each function that is called.

mod host;

use std::fs::File;
use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use self::host::Host;

const LOGIN: Duration = Duration::from_millis(10);

/// Whether this program was started through a link named `ssh`.
pub fn is_called() -> bool {
    std::env::args().next().is_some_and(|name| name == "ssh" || name.ends_with("/ssh"))
}

pub fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    if arguments.iter().any(|argument| argument == "-G") {
        return println!("user root\nproxyjump bastion");
    }
    let [.., name, command] = &arguments[..] else { panic!("{arguments:?}") };
    let folder = PathBuf::from(std::env::var_os("SIMULATED_HOSTS").unwrap());
    if folder.join("refuse").exists() {
        eprintln!("root@{name}: Permission denied (publickey).");
        std::process::exit(255);
    }
    log(&folder, "login 1");
    std::thread::sleep(LOGIN);
    log(&folder, "login -1");
    if let Ok(gate) = File::open(folder.join("gate")) {
        gate.lock_shared().unwrap();
    }

    let encoded = command.split("echo ").nth(1).unwrap().split(' ').next().unwrap();
    let words = shlex::split(std::str::from_utf8(&BASE64_STANDARD.decode(encoded).unwrap()).unwrap()).unwrap();
    match &words[..] {
        [.., flag, marker] if flag == "-s" => shell(&folder, name, marker),
        _ => log(&folder, &format!("upload {}", std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).unwrap())),
    }
}

/// The far end of the engine's `shell.sh`.
fn shell(folder: &Path, name: &str, marker: &str) {
    let mut host = Host::load(folder, name);
    let mut lines = std::io::stdin().lock().lines().map(Result::unwrap);
    let finish = |text: &str, status: u8| _ = write!(std::io::stdout(), "{text}\n{marker} end {status}\n");
    lines.by_ref().take_while(|line| line != "finish 0").for_each(drop);
    finish("", 0);
    let (mut has_failed, calls) = (false, File::options().append(true).open(folder.join("calls")).ok());
    let run = |host: &mut Host, words: Vec<String>| {
        calls.iter().for_each(|mut file| file.write_all(format!("{name} {}\n", words[0]).as_bytes()).unwrap());
        host.run(&words)
    };
    for words in commands(lines) {
        match words[0].as_str() {
            "begin" => has_failed = false,
            "step" if has_failed => {}
            "step" => {
                log(folder, &format!("step {}", words[1].len()));
                let output: Result<String, String> =
                    commands(words[1].lines().map(str::to_owned)).map(|words| run(&mut host, words)).collect();
                has_failed = output.is_err();
                finish(&output.unwrap_or_else(|log| log), has_failed.into());
            }
            "unlock" => {
                host.save();
                finish("", 0);
            }
            _ => finish("", 0),
        }
    }
}

/// A command ends with the first line that closes its quotes.
fn commands(mut lines: impl Iterator<Item = String>) -> impl Iterator<Item = Vec<String>> {
    let next = move || {
        let (mut text, mut is_open) = (String::new(), false);
        loop {
            let line = lines.next()?;
            is_open ^= (line.matches('\'').count() - line.matches(r"'\''").count()) % 2 == 1;
            text += &line;
            if !is_open {
                return Some(shlex::split(&text).unwrap());
            }
            text.push('\n');
        }
    };
    std::iter::from_fn(next).filter(|words| !words.is_empty())
}

fn log(folder: &Path, line: &str) {
    let mut file = File::options().create(true).append(true).open(folder.join("log")).unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}
