//! A `pyproject.toml` with its `uv.lock`: what else must go with them, and where their packages come from.

use std::collections::BTreeSet;

use toml::{Table, Value};

use super::requirements::relative;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Project {
    /// Whether it lists dependencies where uv looks for them.
    pub is_standard: bool,
    /// Relative to its folder. `.` is among them if uv needs the project's own code.
    pub paths: BTreeSet<String>,
    /// Those that packages come from, unlike a home page.
    pub urls: BTreeSet<String>,
    /// The locked version.
    pub ray: Option<String>,
}

/// The error says where the text stops being TOML. It quotes nothing, since a line may hold a password.
pub fn table(text: &str) -> Result<Table, String> {
    text.parse().map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        format!("line {}: {}", before.filter(|byte| *byte == b'\n').count() + 1, error.message())
    })
}

impl Project {
    /// `lock` and `settings`, which is `uv.toml`, are empty where there is no such file.
    pub fn of(project: Table, lock: Table, settings: Table) -> Self {
        let [project, lock, settings] = [project, lock, settings].map(Value::Table);
        let at = |path: &str| path.split('.').try_fold(&project, |value, key| value.get(key));
        let has_members = at("tool.uv.workspace").is_some();
        let is_standard = has_members || at("project").or(at("dependency-groups")).is_some();
        let mut found = Self { is_standard, ..Self::default() };

        let is_package = at("tool.uv.package").and_then(Value::as_bool).unwrap_or(at("build-system").is_some());
        let lists = ["project.dependencies", "project.optional-dependencies", "dependency-groups", "build-system"];
        for value in lists.into_iter().chain(["tool.uv"]).filter_map(at).chain([&lock, &settings]) {
            found.gather("", value);
        }
        if is_package || has_members || at("project.dynamic").is_some() {
            found.paths.insert(".".to_owned());
        } else {
            found.paths.remove(".");
        }
        let packages = lock.get("package").and_then(Value::as_array).into_iter().flatten();
        let mut rays = packages.filter(|package| package.get("name").and_then(Value::as_str) == Some("ray"));
        found.ray = rays.find_map(|ray| Some(ray.get("version")?.as_str()?.to_owned()));
        found
    }

    fn gather(&mut self, key: &str, value: &Value) {
        match value {
            Value::String(text) if text.contains("://") => drop(self.urls.insert(text.clone())),
            Value::String(text) => {
                let keys = ["path", "directory", "editable", "virtual", "registry", "find-links", "url"];
                self.paths.extend(relative(text).filter(|_| keys.contains(&key)));
            }
            Value::Array(values) => values.iter().for_each(|value| self.gather(key, value)),
            // In a lock, a wheel's path is relative to its index.
            Value::Table(table) if matches!(key, "wheels" | "sdist") => {
                self.urls.extend(table.get("url").and_then(Value::as_str).map(str::to_owned));
            }
            Value::Table(table) => table.iter().for_each(|(key, value)| self.gather(key, value)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PLAIN: &str = "[project]\nname = 'lab'\nurls = {home = 'https://home.example'}\n";

    fn read(project: &str, lock: &str) -> Project {
        Project::of(table(project).unwrap(), table(lock).unwrap(), Table::new())
    }

    #[test]
    fn the_projects_own_code_goes_only_if_uv_builds_it() {
        let has_code =
            |rest: &str| read(&format!("{PLAIN}{rest}"), "package = [{source = {virtual = '.'}}]").paths.contains(".");
        assert!(!has_code("") && !has_code("[build-system]\n[tool.uv]\npackage = false"));
        assert!(has_code("[build-system]") && has_code("[tool.uv]\npackage = true") && has_code("[tool.uv.workspace]"));
        assert!(!read("[tool.poetry]", "").is_standard);
    }

    #[test]
    fn sources_come_from_the_project_and_its_lock() {
        let lock = "[[package]]\nname = 'ray'\nversion = '2.50.0'\nsource = {registry = 'wheels'}\n\
                    wheels = [{path = 'ray.whl'}, {url = 'https://files.example/ray.whl'}]";
        let project =
            read(&format!("{PLAIN}[tool.uv.sources]\nlib = {{path = '../lib'}}\nfar = {{path = '/far'}}"), lock);
        assert_eq!(Vec::from_iter(project.paths), ["../lib", "wheels"]);
        assert_eq!(Vec::from_iter(project.urls), ["https://files.example/ray.whl"]);
        assert_eq!(project.ray.as_deref(), Some("2.50.0"));
    }

    proptest! {
        #[test]
        fn a_mistake_is_placed_and_not_quoted(blank in 0..9usize, rest in "[ -!#-~é]{0,12}") {
            let why = table(&format!("{}url = \"https://me:hunter2@host{rest}", "\n".repeat(blank))).unwrap_err();
            let place = format!("line {}: ", blank + 1);
            prop_assert!(why.starts_with(&place) && !why.contains("hunter2"), "{}", why);
        }
    }
}
