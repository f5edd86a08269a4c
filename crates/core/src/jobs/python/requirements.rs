//! A `requirements.txt`, as far as it names things on the operator's machine. uv reads the rest.

/// What a path in a requirements file leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Local {
    /// More requirements, or constraints.
    File,
    /// A folder of wheels and archives.
    Links,
    /// A project's folder, a wheel or an archive.
    Package,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Line {
    Plain(String),
    Local { kind: Local, before: String, path: String, after: String },
}

/// One entry for each line of `text`, without comments. A continued line is whole in its first, so numbers still agree.
pub fn lines(text: &str) -> Vec<String> {
    let (mut lines, mut open): (Vec<String>, _) = (Vec::new(), None);
    for line in text.replace("\r\n", "\n").split(['\n', '\r']) {
        let begins_comment = |(at, _): &(usize, &str)| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
        let line = line[..line.match_indices('#').find(begins_comment).map_or(line.len(), |(at, _)| at)].trim_end();
        let first = open.unwrap_or(lines.len());
        lines.push(String::new());
        lines[first].push_str(line.strip_suffix('\\').unwrap_or(line));
        open = line.ends_with('\\').then_some(first);
    }
    lines.iter().map(|line| line.trim().to_owned()).collect()
}

/// Fills in each `${NAME}`. The error is a name that has no value.
pub fn expand(line: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> Result<String, String> {
    // As PDM exports the project's own paths.
    let line = line.replace("file:///${PROJECT_ROOT}", ".").replace("file://${PROJECT_ROOT}", ".");
    let mut parts = line.split("${");
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    for part in parts {
        match part.split_once('}').filter(|(name, _)| is_name(name)) {
            Some((name, rest)) => expanded.extend([&*value_of(name).ok_or(name)?, rest]),
            None => expanded.extend(["${", part]),
        }
    }
    Ok(expanded)
}

pub fn is_archive(name: &str) -> bool {
    [".whl", ".tar.gz", ".tgz", ".zip"].iter().any(|ending| name.ends_with(ending))
}

impl Line {
    /// Nothing stays editable, since an environment outlives the folder of any job.
    pub fn parse(line: &str) -> Self {
        let options = [
            ("-r", "--requirement", Local::File),
            ("-c", "--constraint", Local::File),
            ("-f", "--find-links", Local::Links),
        ];
        for (short, long, kind) in options {
            let Some(value) = value_of(line, short, long) else { continue };
            let value = unquoted(value);
            // An absolute path is the cluster's, unless it holds requirements, which must be known here.
            let path = relative(value).or((kind == Local::File && value.starts_with('/')).then(|| value.to_owned()));
            let local = |path| Self::Local { kind, before: format!("{short} "), path, after: String::new() };
            return path.map_or_else(|| Self::Plain(line.to_owned()), local);
        }
        match value_of(line, "-e", "--editable") {
            Some(package) => Self::package(package, true),
            None if line.starts_with('-') => Self::Plain(line.to_owned()),
            None => Self::package(line, false),
        }
    }

    fn package(line: &str, is_editable: bool) -> Self {
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.[], ".contains(c));
        let name = line.split_once('@').map(|(name, _)| name).filter(|name| is_name(name));
        let (before, rest) = line.split_at(name.map_or(0, |name| name.len() + 1));
        let end = [";", " --"].iter().filter_map(|mark| rest.find(mark)).min().unwrap_or(rest.len());
        let target = unquoted(rest[..end].trim());
        let (target, extras) =
            target.split_at(target.rfind('[').filter(|_| target.ends_with(']')).unwrap_or(target.len()));
        let is_path = is_editable || target.starts_with('.') || target.contains(['/', '\\']) || is_archive(target);
        match relative(target).filter(|_| is_path || name.is_some()) {
            Some(path) => {
                let before = if name.is_some() { format!("{before} ") } else { String::new() };
                Self::Local { kind: Local::Package, before, path, after: format!("{extras} {}", rest[end..].trim()) }
            }
            None => Self::Plain(line.to_owned()),
        }
    }
}

fn value_of<'a>(line: &'a str, short: &str, long: &str) -> Option<&'a str> {
    let long = line.strip_prefix(long).filter(|rest| rest.starts_with(['=', ' ', '\t']));
    Some(long.or(line.strip_prefix(short))?.trim_start_matches(['=', ' ', '\t']))
}

fn unquoted(value: &str) -> &str {
    ['"', '\''].iter().find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(value)
}

/// `None` for a URL or an absolute path.
pub fn relative(location: &str) -> Option<String> {
    let path = location.strip_prefix("file:").unwrap_or(location);
    let path = path.split_once("#egg=").map_or(path, |(path, _)| path);
    (!path.is_empty() && !path.starts_with('/') && !path.contains(':')).then(|| path.replace('\\', "/"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shown(line: &str) -> String {
        match Line::parse(line) {
            Line::Plain(text) => text,
            Line::Local { kind, before, path, after } => format!("{kind:?}: {before}<{path}>{}", after.trim_end()),
        }
    }

    #[test]
    fn paths_on_this_machine_are_told_from_all_else() {
        for (line, expected) in [
            ("-rbase.txt", "File: -r <base.txt>"),
            ("--constraint=\"my pins.txt\"", "File: -c <my pins.txt>"),
            ("-r /home/ann/base.txt", "File: -r </home/ann/base.txt>"),
            ("-r ..\\base.txt", "File: -r <../base.txt>"),
            ("--find-links wheels", "Links: -f <wheels>"),
            ("-e .", "Package: <.>"),
            ("-e '.[dev,train]'", "Package: <.>[dev,train]"),
            ("--editable lib", "Package: <lib>"),
            ("-e file:.#egg=lab", "Package: <.>"),
            ("lab[x] @ ./lib ; os_name == 'posix'", "Package: lab[x] @ <./lib> ; os_name == 'posix'"),
            ("a-1-py3-none-any.whl --hash=sha256:00", "Package: <a-1-py3-none-any.whl> --hash=sha256:00"),
            ("-e git+https://host/a@v1#egg=a", "git+https://host/a@v1#egg=a"),
        ] {
            assert_eq!(shown(line), expected);
        }
        for plain in [
            "torch[opt]>=2.1 ; platform_version != 'a/b@c'",
            "a @ https://host/a.whl",
            "a @ file:///shared/a.whl",
            "git+ssh://git@host/a",
            "-f /shared/wheels",
            "-r https://host/requirements.txt",
            "--require-hashes",
            "--extra-index-url https://host/simple",
        ] {
            assert_eq!(shown(plain), plain);
        }
    }

    #[test]
    fn comments_go_and_lines_keep_their_numbers() {
        let text = "# pins \\\r\na==1 \\\r\n  --hash=sha256:00  # why\r\nb @ https://host/b#egg=b\rc";
        assert_eq!(lines(text), ["", "a==1   --hash=sha256:00", "", "b @ https://host/b#egg=b", "c"]);
    }

    #[test]
    fn a_variable_is_filled_in_once_or_named() {
        let value_of = |name: &str| (name == "TOKEN").then(|| "${X}".to_owned());
        assert_eq!(expand("https://${TOKEN}@host/${lower}", value_of).unwrap(), "https://${X}@host/${lower}");
        assert_eq!(expand("a==${VERSION}", value_of).unwrap_err(), "VERSION");
        assert_eq!(expand("-e file:///${PROJECT_ROOT}/lib", value_of).unwrap(), "-e ./lib");
    }

    proptest! {
        #[test]
        fn line_ends_change_nothing(parts in prop::collection::vec("(-[rcef]|--|[]\\[ #\\\\@;./'éa=]|\\$\\{A\\}){0,9}", 1..6)) {
            let read = lines(&parts.join("\n"));
            prop_assert_eq!(read.len(), parts.len());
            prop_assert_eq!(&read, &lines(&parts.join("\r\n")));
            for line in read {
                let line = expand(&line, |_| Some("é".to_owned())).unwrap();
                if let Line::Local { path, .. } = Line::parse(&line) {
                    prop_assert!(!path.is_empty() && line.replace('\\', "/").contains(&path));
                }
            }
        }
    }
}
