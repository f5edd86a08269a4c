//! Makes the commands in messages work when pasted. A message says `inspan status`, wherever it is written, and gets
//! its cluster on the way out.

use serde_json::Value;

use crate::quote;

const OPENING: &str = "`inspan ";
/// The commands whose first argument is a cluster's name, or the path of its file.
const BY_NAME: &str = "cancel check diagnose down drain exec jobs kubeconfig logs prune reboot report run ssh \
    ssh-config status tunnel undrain usage";
const BY_FILE: [&str; 6] = ["up", "plan", "render", "validate", "bundle", "image build"];
/// With one of these, a command needs no cluster.
const ALONE: [&str; 3] = ["--log", "--from-log", "--local"];
/// The keys of JSON under which inspan speaks. Others, such as a job's name and its log, hold what users wrote.
const MESSAGES: [&str; 8] = ["cause", "check", "detail", "details", "fix", "note", "stack_detail", "warnings"];

/// The cluster that messages are about. What is unknown is shown as NAME or FILE.
#[derive(Debug, Clone, Default)]
pub struct Suggestions {
    pub name: Option<String>,
    pub file: Option<String>,
}

impl Suggestions {
    /// Spares finding the cluster.
    pub fn are_in(text: &str) -> bool {
        text.contains(OPENING)
    }

    pub fn complete(&self, text: &str) -> String {
        let mut pieces = text.split(OPENING);
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |done, piece| done + OPENING + &self.command(piece).unwrap_or_else(|| piece.to_owned()))
    }

    /// Every message in it.
    pub fn complete_json(&self, value: &mut Value) {
        self.walk(value, false);
    }

    fn walk(&self, value: &mut Value, is_message: bool) {
        match value {
            Value::String(text) if is_message => *text = self.complete(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.walk(item, is_message)),
            Value::Object(members) => {
                members.iter_mut().for_each(|(key, own)| self.walk(own, MESSAGES.contains(&&**key)))
            }
            _ => {}
        }
    }

    /// `piece` follows an opening. `None` if it lacks no cluster.
    fn command(&self, piece: &str) -> Option<String> {
        let span = piece.split_once('`')?.0;
        let verb = span.split(" -").next()?;
        let (known, unknown) = match verb {
            _ if span.split(' ').any(|word| ALONE.contains(&word)) => return None,
            _ if BY_FILE.contains(&verb) => (&self.file, "FILE"),
            _ if BY_NAME.split(' ').any(|own| own == verb) => (&self.name, "NAME"),
            _ => return None,
        };
        Some(format!("{verb} {}{}", quote(known.as_deref().unwrap_or(unknown)), &piece[verb.len()..]))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lab() -> Suggestions {
        Suggestions { name: Some("lab".into()), file: Some("my lab.yaml".into()) }
    }

    #[test]
    fn only_a_command_that_lacks_its_cluster_gets_it() {
        let text = "`inspan check --deep`, then `inspan up` or `inspan image build --push`";
        let whole =
            "`inspan check lab --deep`, then `inspan up 'my lab.yaml'` or `inspan image build 'my lab.yaml' --push`";
        assert_eq!(lab().complete(text), whole);
        assert_eq!(
            Suggestions::default().complete("`inspan jobs`, `inspan up`"),
            "`inspan jobs NAME`, `inspan up FILE`"
        );
        for text in
            [whole, "`inspan down other`", "`inspan list`", "`inspan diagnose --log FILE`", "`inspan up", "`inspan `"]
        {
            assert_eq!(lab().complete(text), text);
        }
    }

    #[test]
    fn what_users_wrote_stays_as_it_is() {
        let bare = "`inspan jobs`";
        let with = |said: &str| json!({ "name": bare, "text": bare, "errors": [{ "fix": said }], "warnings": [said] });
        let mut value = with(bare);
        lab().complete_json(&mut value);
        assert_eq!(value, with("`inspan jobs lab`"));
    }
}
