//! The commands that contact nothing.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use clap::CommandFactory;
use inspan_core::spec::{self, Host, SshTarget, Target};
use inspan_core::{Choice, counted, group, hostlist, quote};
use inspan_engine::{Definition, Error, Result};
use serde_json::json;

use crate::arguments::{Arguments, Init};
use crate::inputs::Inputs;
use crate::output::{self, Format, table};

const SCHEMA: &str = "inspan.schema.json";

pub fn init(options: &Init, format: Format) -> Result<u8> {
    spec::check_name(&options.name)?;
    let target = match &options.hosts {
        Some(hosts) => format!("  ssh:\n    hosts: # the first is the head\n      - {}", json!(hosts)),
        None => "  sandbox: {nodes: 3, gpus: 2} # for your machines: ssh: {hosts: [\"ubuntu@gpu-[01-08]\"]}".to_owned(),
    };
    let text = (include_str!("starter.yaml").replace("{name}", &options.name))
        .replace("{stack}", options.stack.word())
        .replace("{target}", &target);
    spec::parse("", text.as_bytes()).map_err(|error| error.problem)?;

    let path = options.file.display().to_string();
    if path == "-" {
        output::print(text);
        return Ok(0);
    }
    create(&options.file, &format!("# yaml-language-server: $schema=./{SCHEMA}\n{text}")).map_err(|error| {
        let why = if error.kind() == ErrorKind::AlreadyExists { "it exists".to_owned() } else { error.to_string() };
        Error::usage(format!("{path} was not written: {why}"), "name another file, as in `inspan init other.yaml`")
    })?;
    // Only editors read it, and one that is there serves as well.
    let _ = create(&options.file.with_file_name(SCHEMA), &format!("{:#}\n", spec::schema()));
    format.show(&json!({ "file": path }), || format!("Wrote {path}. Next: inspan up {}\n", quote(&path)));
    Ok(0)
}

fn create(path: &Path, text: &str) -> std::io::Result<()> {
    File::create_new(path)?.write_all(text.as_bytes())
}

pub fn validate(path: &Path, format: Format) -> Result<u8> {
    let cluster = Definition::read(path)?.cluster;
    let (name, target, stack) = (&cluster.name, cluster.target.kind(), cluster.stack.word());
    let nodes = cluster.target.node_count();
    let mut result = json!({ "valid": true, "name": name, "target": target, "stack": stack, "nodes": nodes });
    let mut text =
        format!("{} is valid: {name}, {} on {target}, stack {stack}\n", path.display(), counted(nodes, "node"));
    if let Target::Ssh(ssh) = &cluster.target {
        let entry = |host: &Host| json!({ "name": host.name, "user": host.user, "port": host.port, "key": ssh.keys.get(&host.place()) });
        result["hosts"] = ssh.hosts.iter().map(entry).collect();
        text += &describe_hosts(ssh);
    }
    format.show(&result, || text);
    Ok(0)
}

fn describe_hosts(ssh: &SshTarget) -> String {
    let login = |host: &Host| {
        let (port, key) = (host.port.map(|port| port.to_string()), ssh.keys.get(&host.place()).cloned());
        [host.user.clone(), port, key].map(|value| value.unwrap_or_else(|| "default".to_owned()))
    };
    let row = |names: String, host: &Host| {
        let [user, port, key] = login(host);
        [names, user, port, key]
    };
    let head = ssh.hosts.iter().take(1).map(|head| row(format!("{} (head)", head.name), head));
    let crowds = group::crowds(ssh.hosts.iter().skip(1), |a, b| login(a) == login(b));
    let others = crowds.iter().map(|crowd| row(hostlist::fold(crowd.iter().map(|host| &host.name)), crowd[0]));
    format!("\n{}", table(["HOST", "USER", "PORT", "KEY"], head.chain(others)))
}

pub fn render(path: &Path, folder: &Path, format: Format) -> Result<u8> {
    let (definition, mut written) = (Definition::read(path)?, Vec::new());
    let (files, inputs) = (definition.backend().render()?, Inputs::of(&definition, path));
    files.iter().try_for_each(|file| inputs.spare(&folder.join(&file.path), "-o"))?;
    for file in files {
        let path = folder.join(&file.path);
        let mode = if file.text.starts_with("#!") { 0o755 } else { 0o644 };
        std::fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| File::options().create(true).write(true).truncate(true).mode(mode).open(&path))
            .and_then(|mut output| output.write_all(file.text.as_bytes()))
            .map_err(|error| {
                Error::usage(format!("{} was not written: {error}", path.display()), "choose another -o")
            })?;
        written.push(path.display().to_string());
    }
    format.show(&json!({ "files": written }), || written.iter().map(|path| format!("{path}\n")).collect());
    Ok(0)
}

pub fn schema() -> Result<u8> {
    Format::Json.show(&spec::schema(), String::new);
    Ok(0)
}

pub fn completions(shell: clap_complete::Shell) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "inspan", &mut script);
    output::print(String::from_utf8_lossy(&script));
    Ok(0)
}

pub fn man(folder: Option<&Path>) -> Result<u8> {
    let (command, mut page) = (Arguments::command(), Vec::new());
    let written = match folder {
        Some(folder) => std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder)),
        None => clap_mangen::Man::new(command).render(&mut page),
    };
    written.map_err(|error| Error::usage(format!("the manual was not written: {error}"), "choose another -o"))?;
    output::print(String::from_utf8_lossy(&page));
    Ok(0)
}
