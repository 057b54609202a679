//! The manual and the map say what is so.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::Parser;
use sfrelay::cli::Cli;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each file under `folder` with that extension, and its text.
pub fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let found = paths.flat_map(|path| match path.extension() {
        Some(own) if own == extension => vec![(path.clone(), fs::read_to_string(path).unwrap())],
        _ if path.is_dir() => files(path, extension),
        _ => Vec::new(),
    });
    found.collect()
}

pub fn read(name: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(name)).unwrap()
}

fn pages() -> Vec<(PathBuf, String)> {
    let top =
        ["README.md", "ARCHITECTURE.md", "CHANGELOG.md"].map(|name| (Path::new(ROOT).join(name), read(name)));
    files("docs", "md").into_iter().chain(top).collect()
}

/// The rows of the table under a heading of ARCHITECTURE.md, as the quoted names in one column.
fn names_in_table(heading: &str, column: usize) -> Vec<Vec<String>> {
    let text = read("ARCHITECTURE.md");
    let section = text.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let cells = section
        .lines()
        .filter(|line| line.starts_with('|'))
        .skip(2)
        .map(|row| row.split('|').nth(column + 1).unwrap());
    cells.map(|cell| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect()).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(['`', '?', ',', '.', '\'', ':'], "")
    };
    let mut broken = Vec::new();
    for (page, text) in pages() {
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0))
            .filter(|link| !link.contains("://"))
        {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == fragment)
            };
            if !target.exists() || !fragment.is_empty() && !has_heading() {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_command_in_the_manual_is_one_that_the_binary_takes() {
    let mut commands = 0;
    for (page, text) in pages() {
        let code = text
            .split("```")
            .skip(1)
            .step_by(2)
            .flat_map(str::lines)
            .map(|line| line.trim_start_matches("$ "));
        for line in code.filter(|line| line.starts_with("sfrelay ")) {
            let words =
                line.split_whitespace().take_while(|word| !word.starts_with(['#', '|', '>', '<', '&', '\\']));
            if let Err(error) = Cli::try_parse_from(words) {
                panic!("{}: {line}\n{error}", page.display());
            }
            commands += 1;
        }
    }
    assert!(commands > 20, "{commands}");
}

#[test]
fn each_promise_names_tests_that_exist() {
    let code: String = files("tests/integration", "rs")
        .into_iter()
        .chain(files("src", "rs"))
        .map(|(_, text)| text)
        .collect();
    let promises = names_in_table("Promises", 1);
    assert_eq!(promises.len(), 10);
    for tests in promises {
        assert!(!tests.is_empty());
        tests.iter().for_each(|test| assert!(code.contains(&format!("fn {test}(")), "{test}"));
    }
}

/// The modules that a file names straight after `crate::`, alone or in a group.
fn imports(code: &str) -> Vec<String> {
    let first_word =
        |path: &str| path.trim().chars().take_while(char::is_ascii_lowercase).collect::<String>();
    let outermost = |group: &str| {
        let mut depth = 1;
        let inside = group.chars().map_while(|character| {
            depth += i32::from(character == '{') - i32::from(character == '}');
            (depth > 0).then_some(if depth == 1 { character } else { ' ' })
        });
        inside.collect::<String>()
    };
    let paths = code
        .split("crate::")
        .skip(1)
        .map(|path| path.strip_prefix('{').map_or_else(|| first_word(path), outermost));
    paths.flat_map(|paths| paths.split(',').map(first_word).collect::<Vec<_>>()).collect()
}

#[test]
fn imports_point_down_the_table() {
    assert_eq!(imports("use crate::{a::{b, c}, d}; crate::e::f()"), ["a", "d", "e"]);
    let layers = names_in_table("Modules", 0);
    let layer_of = |module: &str| layers.iter().position(|layer| layer.iter().any(|name| name == module));
    for (path, code) in files("src", "rs") {
        let module = path
            .strip_prefix(Path::new(ROOT).join("src"))
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        for import in imports(&code) {
            let is_allowed = match (module, import.as_str()) {
                ("simulator", _) => layer_of(&import).is_none(),
                (_, "simulator") => module == "cli",
                _ => layer_of(&import).is_none_or(|layer| layer >= layer_of(module).expect(module)),
            };
            assert!(is_allowed, "{} imports {import}", path.display());
        }
    }
}
