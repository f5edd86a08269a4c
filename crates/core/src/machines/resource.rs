//! What a node should have, as data. Stacks produce these; `plan`, `up` and `down` all work from them.

use super::stacks::base::SERVICES;
use crate::machines::Artifact;
use crate::secret::Secret;
use crate::text::Text;
use crate::{NodeName, Script};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resource {
    pub node: NodeName,
    /// Unique on its node, and stable between releases, since records name it.
    pub id: String,
    pub kind: Kind,
    /// Resources, on any node, that must be in place first. One that the cluster does not have is no obstacle.
    pub after: Vec<Ref>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ref {
    pub node: NodeName,
    pub id: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    /// Every package of a node, so that they are one transaction.
    Packages(Packages),
    File(File),
    Block(Block),
    Unit(Unit),
    Command(Command),
    /// Changes nothing: a script that succeeds once the node has shown that something works. Runs on every `up`.
    Proof(Script),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Packages {
    pub names: Vec<String>,
    /// Those of `names` that the user chose. They may come to hold the user's data.
    pub extra: Vec<String>,
}

/// A file that is wholly ours.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    pub path: String,
    pub content: Content,
    pub mode: u32,
    /// In a folder that this user can write, the file is also written as this user: root may be squashed there.
    pub owner: String,
    /// Makes a change to the file take effect, and its removal too.
    pub reload: Option<Script>,
    /// Work that is running on the node does not survive a change to this file.
    pub ends_work: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    Text(Text),
    Secret(Secret),
}

/// Our lines in a file that belongs to someone else.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Block {
    pub path: String,
    pub lines: Text,
    /// Host names that must stop resolving to loopback.
    pub displaced: Vec<String>,
    /// Used only if the file has to be created.
    pub mode: u32,
    pub owner: String,
}

/// A systemd unit that is enabled and running, and is restarted when a file that it comes after changes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unit {
    pub name: String,
    /// Ids, on the same node, of what the unit reads when it starts.
    pub inputs: Vec<String>,
    /// Present if users' work runs under this unit: ends that work before the unit is removed.
    pub end_work: Option<Script>,
}

/// Anything else: a script that acts on the variable `ACTION`.
///
/// `check` succeeds if there is nothing to do, and otherwise may print a word on what it found. `apply` makes the
/// change. `undo` reverses it, and finds that word in `BEFORE`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Command {
    /// What `apply` does, for the plan.
    pub summary: String,
    pub script: Script,
    /// Brought to the node for `apply` alone.
    pub artifacts: Vec<Artifact>,
}

pub const PACKAGES: &str = "packages";

impl Resource {
    fn new(node: NodeName, id: String, kind: Kind) -> Self {
        Self { node, id, kind, after: Vec::new() }
    }

    pub fn packages(node: NodeName, packages: Packages) -> Self {
        Self::new(node, PACKAGES.to_owned(), Kind::Packages(packages))
    }

    pub fn file(node: NodeName, file: File) -> Self {
        Self::new(node, file_id(&file.path), Kind::File(file))
    }

    pub fn block(node: NodeName, block: Block) -> Self {
        Self::new(node, block_id(&block.path), Kind::Block(block))
    }

    pub fn unit(node: NodeName, unit: Unit) -> Self {
        let (inputs, definition) = (unit.inputs.clone(), file_id(&format!("{SERVICES}/{}", unit.name)));
        Self::new(node, unit_id(&unit.name), Kind::Unit(unit)).after_own(inputs).after_own([definition])
    }

    pub fn command(node: NodeName, name: &str, summary: impl Into<String>, script: Script) -> Self {
        Self::supplied(node, name, Command { summary: summary.into(), script, artifacts: Vec::new() })
    }

    pub fn supplied(node: NodeName, name: &str, command: Command) -> Self {
        Self::new(node, command_id(name), Kind::Command(command))
    }

    pub fn proof(node: NodeName, name: &str, script: Script) -> Self {
        Self::new(node, format!("proof:{name}"), Kind::Proof(script))
    }

    pub fn after(mut self, others: impl IntoIterator<Item = Ref>) -> Self {
        self.after.extend(others);
        self
    }

    /// Comes after these resources of its own node.
    pub fn after_own<T: Into<String>>(self, ids: impl IntoIterator<Item = T>) -> Self {
        let node = self.node;
        self.after(ids.into_iter().map(|id| Ref { node, id: id.into() }))
    }

    pub fn reference(&self) -> Ref {
        Ref { node: self.node, id: self.id.clone() }
    }
}

pub fn file_id(path: &str) -> String {
    format!("file:{path}")
}

pub fn block_id(path: &str) -> String {
    format!("block:{path}")
}

pub fn command_id(name: &str) -> String {
    format!("command:{name}")
}

pub fn unit_id(name: &str) -> String {
    format!("unit:{name}")
}

impl File {
    /// Owned by root and readable by all.
    pub fn public(path: impl Into<String>, text: impl Into<Text>) -> Self {
        let content = Content::Text(text.into());
        Self { path: path.into(), content, mode: 0o644, owner: "root".into(), reload: None, ends_work: false }
    }

    pub fn program(path: impl Into<String>, text: impl Into<Text>) -> Self {
        Self { mode: 0o755, ..Self::public(path, text) }
    }

    pub fn secret(path: impl Into<String>, secret: Secret, owner: &str) -> Self {
        Self { content: Content::Secret(secret), mode: 0o600, owner: owner.into(), ..Self::public(path, "") }
    }

    pub fn reloaded_by(self, script: Script) -> Self {
        Self { reload: Some(script), ..self }
    }
}

impl Block {
    pub fn public(path: impl Into<String>, lines: impl Into<Text>) -> Self {
        Self { path: path.into(), lines: lines.into(), displaced: Vec::new(), mode: 0o644, owner: "root".into() }
    }
}

impl Unit {
    pub fn new<T: Into<String>>(name: &str, inputs: impl IntoIterator<Item = T>) -> Self {
        Self { name: name.into(), inputs: inputs.into_iter().map(Into::into).collect(), end_work: None }
    }
}
