//! Spells a step of the plan as calls to the functions in `scripts/`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::bufread::GzEncoder;
use inspan_core::machines::Content;
use inspan_core::machines::plan::{Op, Step};
use inspan_core::record::Entry;
use inspan_core::{Script, digest, join, quote};
use serde_json::{json, to_string};

use crate::Secrets;

/// Below this, starting gzip on the node costs more than sending the bytes.
const WORTH_COMPRESSING: usize = 8 << 10;

pub struct ShellRenderer<'a> {
    secrets: &'a Secrets,
    /// By digest. A file that lists every node goes to every node.
    packed: RefCell<BTreeMap<String, String>>,
}

impl<'a> ShellRenderer<'a> {
    pub fn new(secrets: &'a Secrets) -> Self {
        Self { secrets, packed: RefCell::default() }
    }

    /// The claim, the change and the receipt. Package steps take several exchanges, and have no single spelling.
    ///
    /// The text may hold a secret, so it must go nowhere but the shell.
    pub fn render(&self, step: &Step) -> Option<String> {
        let claim = step.claim.clone().map(|claim| entry(&Entry::Claim(claim)));
        let claim_file = |path: &str, owner: &str| claim.as_ref().map(|json| join(["claim_file", json, path, owner]));
        let copy = |wanted: bool, path: &str, owner: &str| wanted.then(|| join(["keep_copy", path, owner]));
        let run = |script: &Option<Script>| script.as_ref().map(Script::command_line);
        let lines = match &step.op {
            Op::Install(_) | Op::Uninstall { .. } => return None,
            Op::Write { file, keep_copy } => {
                let content = match &file.content {
                    Content::Text(text) => self.packed(text.digest(), text.as_bytes()),
                    Content::Secret(secret) => BASE64_STANDARD.encode(self.secrets.reveal(secret)),
                };
                let mode = format!("{:o}", file.mode);
                vec![
                    claim_file(&file.path, &file.owner),
                    copy(*keep_copy, &file.path, &file.owner),
                    Some(join(["write_file", &file.path, &file.owner, &mode, &content])),
                    run(&file.reload),
                ]
            }
            Op::Edit { path, owner, mode, expected, content, before } => {
                let (old, new) = (expected.clone().unwrap_or_default(), content.as_ref().map(digest::of));
                let content = content.as_deref().map(pack).unwrap_or_default();
                let (mode, new) = (format!("{mode:o}"), new.unwrap_or_default());
                vec![
                    claim_file(path, owner),
                    Some(join(["edit_file", path, owner, &mode, &old, &new, &content, before])),
                ]
            }
            Op::Start { unit, restart } => vec![
                claim.as_ref().map(|json| join(["claim_unit", json, unit])),
                Some(join(["start_unit", unit, if *restart { "restart" } else { "start" }])),
            ],
            Op::Apply(script) => {
                vec![Some(format!("apply_command {} {}", quote(claim.as_deref().unwrap_or("")), script.command_line()))]
            }
            Op::Provision { script, .. } => {
                vec![Some(format!("provision {} {}", quote(claim.as_deref().unwrap_or("")), script.command_line()))]
            }
            Op::Prove(script) => vec![Some(script.command_line())],
            Op::Restore { path, owner, before, reload, keep_copy } => {
                vec![copy(*keep_copy, path, owner), Some(join(["restore_file", path, owner, before])), run(reload)]
            }
            Op::Stop { unit, before, end_work } => vec![run(end_work), Some(join(["stop_unit", unit, before]))],
            Op::Undo { script, before } => {
                vec![Some(format!("env ACTION=undo BEFORE={} {}", quote(before), script.command_line()))]
            }
            Op::Forget => vec![Some("forget".to_owned())],
        };
        Some(lines.into_iter().flatten().chain(step.receipt.as_ref().map(journal)).collect::<Vec<_>>().join("\n"))
    }

    fn packed(&self, digest: &str, content: &[u8]) -> String {
        self.packed.borrow_mut().entry(digest.to_owned()).or_insert_with(|| pack(content)).clone()
    }
}

/// The word that `unpack` in `files.sh` reads.
fn pack(content: &[u8]) -> String {
    let mut compressed = Vec::new();
    if content.len() >= WORTH_COMPRESSING
        && GzEncoder::new(content, Compression::default()).read_to_end(&mut compressed).is_ok()
    {
        return format!("gzip:{}", BASE64_STANDARD.encode(compressed));
    }
    BASE64_STANDARD.encode(content)
}

pub fn journal(item: &Entry) -> String {
    join(["journal", &entry(item)])
}

/// In the order of the fields, which the facts probe relies on and `json!` would lose.
fn entry(entry: &Entry) -> String {
    to_string(entry).unwrap_or_else(|_| json!(entry).to_string())
}
