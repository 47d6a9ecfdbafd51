//! The import order of docs/architecture.md, and which module may use which library.

use std::path::{Path, PathBuf};

/// Imports point down, and modules on one row do not import each other.
const ROWS: &[&[&str]] = &[
    &["cli"],
    &["console", "server"],
    &["terminal"],
    &["app"],
    &["eval", "jobs"],
    &["agent"],
    &["gateway"],
    &["registry", "executor", "router"],
    &["skill", "model", "store"],
    &["template"],
    &["config"],
    &["protocol"],
];

const SOLE_USERS: &[(&str, &str)] = &[
    ("clap", "cli"),
    ("reedline", "console"),
    ("poem", "server"),
    ("serde_yaml", "skill"),
    ("async_openai", "model"),
    ("candle_core", "model"),
    ("rusqlite", "store"),
    ("minijinja", "template"),
    ("env::var", "config"),
];

fn files_under(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

fn row_of(module: &str) -> Option<usize> {
    ROWS.iter().position(|row| row.contains(&module))
}

/// `depth` is how many modules deep the code is; that many `super`s reach the crate's root.
fn faults(module: &str, depth: usize, source: &str) -> Vec<String> {
    let Some(own_row) = row_of(module) else { return vec![format!("`{module}` has no row")] };
    let code: String =
        source.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect();
    let code = code.split("#[cfg(test)]").next().unwrap().replace(&"super::".repeat(depth), "crate::");
    let imported = code
        .split("crate::")
        .skip(1)
        .map(|rest| rest.split(|next: char| !next.is_alphanumeric() && next != '_').next().unwrap());
    let upward = imported.filter(|&other| other != module && row_of(other).is_none_or(|row| row <= own_row));
    let borrowed = SOLE_USERS.iter().filter(|(library, owner)| *owner != module && code.contains(library));
    upward.chain(borrowed.map(|(library, _)| *library)).map(|other| format!("`{module}` uses `{other}`")).collect()
}

#[test]
fn imports_point_down() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("runtime");
    let sources =
        files_under(&root).into_iter().filter(|file| file.extension().is_some_and(|extension| extension == "rs"));
    let (mut found, mut checked) = (Vec::new(), 0);
    for file in sources {
        let inner = file.strip_prefix(&root).unwrap().with_extension("");
        let parts: Vec<&str> = inner.iter().map(|part| part.to_str().unwrap()).filter(|part| *part != "mod").collect();
        if !["lib", "main"].contains(&parts[0]) {
            found.extend(
                faults(parts[0], parts.len(), &std::fs::read_to_string(&file).unwrap())
                    .into_iter()
                    .map(|fault| format!("{}: {fault}", file.display())),
            );
            checked += 1;
        }
    }
    assert!(checked > ROWS.len());
    assert_eq!(found, Vec::<String>::new());
}

#[test]
fn each_way_around_the_order_is_caught() {
    for source in [
        "use crate::agent::Agent;",
        "use crate::router::Router;",
        "use crate::{agent, skill};",
        "use crate::Runtime;",
        "super::super::app::x()",
        "rusqlite::params![]",
    ] {
        assert_eq!(faults("registry", 2, source).len(), 1, "{source}");
    }
    assert!(faults("registry", 2, "use crate::store::Store;\nuse super::Version;").is_empty());
}
