//! Walks the YAML tree, noting each problem and carrying on.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{
    Problems,
    problems::{alternatives, suggest},
    yaml::{self, Node, Value},
};

pub struct Document {
    root: Node,
    base_dir: PathBuf,
    problems: RefCell<Problems>,
}

/// A place in the document, which may be empty.
#[derive(Clone)]
pub struct Setting<'a> {
    document: &'a Document,
    path: String,
    value: Option<&'a Value>,
}

/// A setting with known keys. A key that nobody asks for is reported as unknown.
pub struct Table<'a> {
    setting: Setting<'a>,
    entries: &'a [(String, Node)],
    known: RefCell<Vec<&'static str>>,
    /// The key that a bare value stands for.
    short_for: Option<&'static str>,
}

impl Document {
    pub fn parse(text: &str, base_dir: &Path) -> Result<Self, Problems> {
        let root = yaml::parse(text.trim_start_matches('\u{feff}'))?;
        Ok(Self { root, base_dir: base_dir.to_owned(), problems: RefCell::default() })
    }

    pub fn read<T>(self, read: impl FnOnce(&Table) -> T) -> (T, Problems) {
        let value =
            Setting { document: &self, path: String::new(), value: Some(&self.root.value) }.table(read);
        (value, self.problems.into_inner())
    }
}

impl<'a> Setting<'a> {
    /// Reports that its value is unusable. Nothing more is then said of it, or of its parts.
    pub fn problem(&self, message: impl Into<String>) {
        self.document.problems.borrow_mut().add_unreadable(&self.path, message.into());
    }

    pub fn is_set(&self) -> bool {
        !matches!(self.value, None | Some(Value::Blank))
    }

    /// Whether its key is there, without a value.
    pub fn is_blank(&self) -> bool {
        matches!(self.value, Some(Value::Blank))
    }

    pub fn is_table(&self) -> bool {
        matches!(self.value, Some(Value::Table(_)))
    }

    pub fn required(&self) -> &Self {
        if !self.is_set() {
            self.problem(if self.is_blank() { "needs a value" } else { "is missing" });
        }
        self
    }

    /// Its text, without spaces around it.
    pub fn text(&self) -> Option<String> {
        match self.value? {
            Value::Text(text) if !text.trim().is_empty() => return Some(text.trim().to_owned()),
            Value::Text(_) => self.problem("is empty"),
            Value::List(_) => self.problem("must be one value, not a list"),
            Value::Table(_) => self.problem("must be one value. Put it in quotes if it holds `{` or `: `"),
            Value::Blank => {}
        }
        None
    }

    /// Its items. One value counts as a list of one.
    pub fn list(&self) -> Vec<Self> {
        let place = |index| format!("{}[{index}]", self.path);
        let items = match self.value {
            None | Some(Value::Blank) => Vec::new(),
            Some(Value::List(items)) => {
                items.iter().enumerate().map(|(index, item)| self.part(place(index), Some(item))).collect()
            }
            value => {
                self.document.problems.borrow_mut().note_lone_item(&place(0));
                vec![Self { document: self.document, path: place(0), value }]
            }
        };
        items.into_iter().filter(|item| item.required().is_set()).collect()
    }

    /// As `list`, where an empty one would be a mistake.
    pub fn filled_list(&self) -> Vec<Self> {
        if matches!(self.value, Some(Value::List(items)) if items.is_empty()) {
            self.problem("needs at least one entry");
        }
        self.list()
    }

    /// Its entries, when the user chooses the keys.
    pub fn entries(&self) -> Vec<(String, Self)> {
        let entries = self.nodes().iter();
        entries.map(|(key, node)| (key.clone(), self.part(self.path_to(key), Some(node)))).collect()
    }

    /// Tables under names that are safe in URLs, metrics and Kafka topics.
    pub fn named<T>(&self, read: impl Fn(&Table) -> T) -> BTreeMap<String, T> {
        let tables = self.entries().into_iter().map(|(name, setting)| {
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
            if !is_plain || !(1..=64).contains(&name.len()) {
                setting.remark("a name has up to 64 letters, digits, `-` and `_`");
            }
            let table = setting.table(&read);
            (name, table)
        });
        tables.collect()
    }

    /// Reads it as a table. One that is not set reads as empty, which gives the defaults.
    pub fn table<T>(&self, read: impl FnOnce(&Table<'a>) -> T) -> T {
        let table = Table {
            setting: self.clone(),
            entries: self.nodes(),
            known: RefCell::default(),
            short_for: None,
        };
        let value = read(&table);
        table.report_unknown_keys();
        value
    }

    pub fn optional_table<T>(&self, read: impl FnOnce(&Table<'a>) -> T) -> Option<T> {
        self.value.map(|_| self.table(read))
    }

    /// As `table`, where a bare value is short for `{key: value}`.
    pub fn table_or<T>(&self, key: &'static str, read: impl FnOnce(&Table<'a>) -> T) -> T {
        if self.is_table() {
            return self.table(read);
        }
        read(&Table { setting: self.clone(), entries: &[], known: RefCell::default(), short_for: Some(key) })
    }

    /// A path from the configuration's own folder.
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.document.base_dir.join(path).components().collect()
    }

    /// Reports a problem that leaves its value usable.
    fn remark(&self, message: impl Into<String>) {
        self.document.problems.borrow_mut().add(&self.path, message);
    }

    fn nodes(&self) -> &'a [(String, Node)] {
        match self.value {
            Some(Value::Table(entries)) => return entries,
            None | Some(Value::Blank) => {}
            Some(_) => self.problem("must hold settings, each written `key: value`"),
        }
        &[]
    }

    fn path_to(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    fn part(&self, path: String, node: Option<&'a Node>) -> Self {
        if let Some(node) = node {
            self.document.problems.borrow_mut().locate(&path, node.line);
        }
        Self { document: self.document, path, value: node.map(|node| &node.value) }
    }
}

impl<'a> Table<'a> {
    /// The setting under `key`, in any letter case.
    pub fn get(&self, key: &'static str) -> Setting<'a> {
        if self.short_for == Some(key) {
            return self.setting.clone();
        }
        if !self.known.borrow().contains(&key) {
            self.known.borrow_mut().push(key);
        }
        let entry = self.entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(key));
        self.setting.part(self.setting.path_to(key), entry.map(|(_, node)| node))
    }

    pub fn require(&self, key: &'static str) -> Setting<'a> {
        self.get(key).required().clone()
    }

    /// The one of `keys` that is there.
    pub fn one_of(&self, keys: &[&'static str]) -> Option<(&'static str, Setting<'a>)> {
        let settings = keys.iter().map(|&key| (key, self.get(key)));
        let present: Vec<_> = settings.filter(|(_, setting)| setting.value.is_some()).collect();
        match present.len() {
            0 => self.setting.remark(format!("needs {}", alternatives(keys))),
            1 => {}
            _ => self.setting.remark(format!("takes only one of {}", alternatives(keys))),
        }
        present.into_iter().next()
    }

    fn report_unknown_keys(&self) {
        let known = self.known.borrow();
        let mut seen = Vec::new();
        for (key, node) in self.entries {
            let message = match known.iter().find(|name| name.eq_ignore_ascii_case(key)) {
                Some(name) if seen.contains(&name) => "is set twice".to_owned(),
                Some(name) => {
                    seen.push(name);
                    continue;
                }
                None => format!("unknown key. {}", suggest(key, &known)),
            };
            // `{password:hunter2}`, without its space, is one key that holds a secret.
            let (shown, message) = match key.split_once(':') {
                Some((start, _)) => (start, "needs a space after its colon".to_owned()),
                None => (key.as_str(), message),
            };
            self.setting.part(self.setting.path_to(shown), Some(node)).remark(message);
        }
    }
}
