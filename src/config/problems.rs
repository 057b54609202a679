//! What is wrong with a configuration, and where.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::{Path, PathBuf},
};

#[derive(Clone)]
pub(super) struct Problem {
    /// Such as `orgs.prod.topics[0].key`. Empty for the file as a whole.
    pub path: String,
    pub line: Option<u64>,
    pub message: String,
}

/// Every problem of one configuration. It prints one a line.
#[derive(Clone, Default)]
pub struct Problems {
    file: Option<PathBuf>,
    found: Vec<Problem>,
    lines: BTreeMap<String, u64>,
    /// Settings whose values are stand-ins.
    unreadable: BTreeSet<String>,
    /// Values that stand for a list of one, by their path as its item.
    lone_items: BTreeSet<String>,
}

impl Problems {
    /// Adds a problem with the setting at `path`, unless its value could not be read in the first place.
    pub fn add(&mut self, path: impl Into<String>, message: impl Into<String>) {
        let path = path.into();
        if self.is_readable(&path) {
            let line = ancestry(&path).find_map(|path| self.lines.get(path)).copied();
            self.found.push(Problem { path: self.as_written(&path), line, message: message.into() });
        }
    }

    pub(super) fn whole(line: Option<u64>, message: String) -> Self {
        Self { found: vec![Problem { path: String::new(), line, message }], ..Self::default() }
    }

    pub(super) fn add_unreadable(&mut self, path: &str, message: String) {
        self.add(path, message);
        self.unreadable.insert(path.to_owned());
    }

    pub(super) fn is_readable(&self, path: &str) -> bool {
        !ancestry(path).any(|path| self.unreadable.contains(path))
    }

    pub(super) fn locate(&mut self, path: &str, line: u64) {
        self.lines.insert(path.to_owned(), line);
    }

    pub(super) fn note_lone_item(&mut self, path: &str) {
        self.lone_items.insert(path.to_owned());
    }

    /// Without the `[0]` of a list that the file does not have.
    fn as_written(&self, path: &str) -> String {
        let lone_items = ancestry(path).filter(|item| self.lone_items.contains(*item));
        lone_items
            .fold(path.to_owned(), |path, item| [item.trim_end_matches("[0]"), &path[item.len()..]].concat())
    }

    pub(super) fn retain(&mut self, keep: impl FnMut(&Problem) -> bool) {
        self.found.retain(keep);
    }

    pub(super) fn in_file(self, file: &Path) -> Self {
        Self { file: Some(file.to_owned()), ..self }
    }

    /// `value`, if there are no problems.
    pub(super) fn or<T>(mut self, value: T) -> Result<T, Self> {
        self.found.sort_by_key(|problem| problem.line);
        if self.found.is_empty() { Ok(value) } else { Err(self) }
    }
}

/// A path, then each setting that contains it, ending with the whole file.
fn ancestry(path: &str) -> impl Iterator<Item = &str> {
    let parents = path.rmatch_indices(['.', '[']).map(|(end, _)| &path[..end]);
    [path].into_iter().chain(parents).chain([""])
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.found.iter().map(|problem| {
            let place = match (&self.file, problem.line) {
                (Some(file), Some(line)) => format!("{}:{line}", file.display()),
                (Some(file), None) => file.display().to_string(),
                (None, Some(line)) => format!("line {line}"),
                (None, None) => String::new(),
            };
            let parts = [place.as_str(), &problem.path, &problem.message];
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
        });
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

impl fmt::Debug for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Problems {}

/// The candidate that `word` is most likely a misspelling of.
pub fn likely_word<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates.into_iter().filter_map(|candidate| {
        let lower = candidate.to_lowercase();
        let (shorter, longer) = (word.len().min(lower.len()), word.len().max(lower.len()));
        if longer > 3 * shorter {
            return None;
        }
        let distance = strsim::osa_distance(&word, &lower);
        let is_part = shorter >= 3 && (word.contains(&lower) || lower.contains(&word));
        (distance <= (longer / 3).clamp(1, 3) || is_part).then_some((distance, candidate))
    });
    scored.min_by_key(|(distance, _)| *distance).map(|(_, candidate)| candidate)
}

/// A sentence that names the likely word, or else all the words there are.
pub(super) fn suggest(word: &str, candidates: &[&str]) -> String {
    match likely_word(word, candidates.iter().copied()) {
        Some(likely) => format!("Did you mean `{likely}`?"),
        None if candidates.is_empty() => "Remove it".to_owned(),
        None => format!("Expected {}", alternatives(candidates)),
    }
}

pub(super) fn alternatives(words: &[&str]) -> String {
    match words {
        [others @ .., last] if !others.is_empty() => format!("`{}` or `{last}`", others.join("`, `")),
        _ => format!("`{}`", words.concat()),
    }
}
