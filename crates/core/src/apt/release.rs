//! The list of indexes in a release file. Its signature is the node's to check.

use crate::digest;

#[derive(Debug)]
pub struct Release<'a>(pub &'a str);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Index {
    /// Relative to the release file.
    pub path: String,
    pub sha256: String,
    /// Another path to the same bytes, which stays right while the archive is being updated.
    pub by_hash: Option<String>,
}

impl Release<'_> {
    /// The smallest form of a package list that the archive has, if apt needs it.
    pub fn index(&self, list: &str) -> Option<Index> {
        if list.contains("binary-all/") && self.repeats_common_packages() {
            return None;
        }
        let section = self.0.lines().skip_while(|line| line.trim_end() != "SHA256:");
        let entries = section.skip(1).take_while(|line| line.starts_with(' '));
        let find = |suffix: &str| {
            let path = format!("{list}{suffix}");
            let entry = entries.clone().find(|line| line.split_whitespace().nth(2) == Some(&path))?;
            Some((entry.split_whitespace().next().filter(|hash| digest::is_valid(hash))?.to_owned(), path))
        };
        let (sha256, path) = [".xz", ".gz", ".bz2", ""].into_iter().find_map(find)?;
        let by_hash = self.0.lines().any(|line| line.trim_end() == "Acquire-By-Hash: yes");
        let by_hash = by_hash.then(|| format!("{}by-hash/SHA256/{sha256}", list.trim_end_matches("Packages")));
        Some(Index { path, sha256, by_hash })
    }

    /// Whether each architecture's list has the packages for all architectures too, so that apt skips their own list.
    fn repeats_common_packages(&self) -> bool {
        let declared = self.0.lines().find_map(|line| line.strip_prefix("Architectures:"));
        self.0.contains("No-Support-for-Architecture-all: Packages")
            || declared.is_some_and(|names| names.split_whitespace().all(|name| name != "all"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_list_is_chosen_by_its_sha256() {
        let (a, b) = ("a".repeat(64), "b".repeat(64));
        let text = format!(
            "Acquire-By-Hash: yes\nMD5Sum:\n cc 1 m/Packages.xz\nSHA256:\n {a} 9 m/Packages\n {b} 5 m/Packages.gz\nSHA512:\n d 1 m/Packages.xz\n"
        );
        let expected =
            Index { path: "m/Packages.gz".into(), by_hash: Some(format!("m/by-hash/SHA256/{b}")), sha256: b };
        assert_eq!(Release(&text).index("m/Packages"), Some(expected));
        assert_eq!(Release(&text).index("other/Packages"), None);
    }

    #[test]
    fn the_list_for_all_architectures_is_read_only_where_the_archive_declares_it() {
        let wanted = |architectures: &str| {
            let text =
                format!("Architectures: {architectures}\nSHA256:\n {} 9 m/binary-all/Packages\n", "a".repeat(64));
            Release(&text).index("m/binary-all/Packages").is_some()
        };
        assert!(wanted("all amd64") && !wanted("amd64 arm64"));
    }
}
