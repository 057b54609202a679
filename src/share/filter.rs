//! A CEL expression over the CloudEvent.
//!
//! It is given only the values that it reads. That is quick, and lets names match in any letter case.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock},
};

use cel::{
    Context, Env, ExecutionError, IdedExpr, RuntimeOptions,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators},
};
use indexmap::IndexMap;
use serde_json::{Value, value::RawValue};

use crate::event::{Event, Fault, Result};

const MAX_LENGTH: usize = 16 << 10;
/// The parser and the interpreter recurse, on threads with small stacks.
const MAX_NESTING: u16 = 12;
const MAX_ITERATIONS: u64 = 100_000;

pub const VARIABLES: [&str; 13] = [
    "data",
    "id",
    "source",
    "type",
    "subject",
    "time",
    "partitionkey",
    "dataschema",
    "sequence",
    "replayid",
    "recordedtime",
    "specversion",
    "datacontenttype",
];

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(env)
});

pub struct Filter {
    source: String,
    program: IdedExpr,
    pub reads: Reads,
}

impl PartialEq for Filter {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

/// The names that an expression reads, as a tree.
#[derive(Default)]
pub struct Reads {
    pub members: BTreeMap<String, Reads>,
    /// The value is used as a whole, not only through members that the expression names.
    pub is_whole: bool,
    /// It is the argument of `has`.
    pub is_tested: bool,
}

impl Filter {
    /// The error completes a sentence about the filter.
    pub fn compile(source: &str) -> Result<Self, String> {
        if source.len() > MAX_LENGTH {
            return Err(format!("is longer than {MAX_LENGTH} bytes"));
        }
        let program = ENV.parser().max_recursion_depth(MAX_NESTING).parse(source).map_err(|errors| {
            match errors.errors.first() {
                Some(error) if error.msg.contains("Recursion limit") => {
                    format!("nests deeper than {MAX_NESTING} levels")
                }
                Some(error) => format!("is not valid CEL at column {}: {}", error.pos.1, error.msg),
                None => "is not valid CEL".to_owned(),
            }
        })?;
        check_calls(&program)?;
        let mut reads = Reads::default();
        reads.collect(&program, &mut Vec::new());
        Ok(Self { source: source.to_owned(), program, reads })
    }

    pub fn data(&self) -> Option<&Reads> {
        self.reads.members.get("data")
    }

    pub fn record(&self) -> Option<&Reads> {
        self.data()?.members.get("record")
    }

    pub fn reads_record(&self) -> bool {
        self.record().is_some()
    }

    /// `record` stands in for `data.record`.
    pub fn judge(&self, event: &Event, record: Option<&Value>) -> Result<bool> {
        let mut context = Context::with_env(ENV.clone());
        let attributes =
            self.reads.members.keys().filter(|name| *name != "data" && VARIABLES.contains(&name.as_str()));
        for name in attributes {
            let mut value = (name == "datacontenttype").then(|| "application/json".into());
            event.attributes(|attribute, text| {
                if attribute == name {
                    value = Some(text.into());
                }
            });
            context.add_variable_from_value(name, value.unwrap_or(cel::Value::Null));
        }
        if let Some(reads) = self.data() {
            context.add_variable_from_value(
                "data",
                to_cel(reads.of_data(event, record).map_err(super::unreadable)?),
            );
        }
        let reason = match context.resolve(&self.program) {
            Ok(cel::Value::Bool(verdict)) => return Ok(verdict),
            Ok(_) => "its result is neither true nor false".to_owned(),
            Err(ExecutionError::NoSuchKey(name)) if self.source.contains(&**name) => {
                format!("the event has no `{name}`")
            }
            Err(error @ (ExecutionError::NoSuchOverload(_) | ExecutionError::UndeclaredReference(_))) => {
                error.to_string()
            }
            // Other errors quote the values.
            Err(_) => "a value is empty, or not of the kind that the filter expects".to_owned(),
        };
        Err(Fault::new(
            "share.withheld",
            format!("the filter could not judge the event: {reason}"),
            "Make the filter allow for it, as in `data.X != null && data.X > 5`, then retry the dead letters.",
        ))
    }
}

impl Reads {
    /// `locals` are the variables that macros such as `exists` bring.
    fn collect<'e>(&mut self, expression: &'e IdedExpr, locals: &mut Vec<&'e str>) {
        if let Some(path) = path_of(expression) {
            if !locals.contains(&path[0]) {
                let leaf =
                    path.iter().fold(self, |node, name| node.members.entry((*name).to_owned()).or_default());
                leaf.is_whole = true;
                leaf.is_tested |= matches!(&expression.expr, Expr::Select(select) if select.test);
            }
            return;
        }
        let outer_locals = locals.len();
        let mut children = children(expression).into_iter();
        if let Expr::Comprehension(each) = &expression.expr {
            self.collect(children.next().expect("a loop has a range"), locals);
            locals.extend(
                [&each.iter_var, &each.accu_var].into_iter().chain(&each.iter_var2).map(String::as_str),
            );
        }
        children.for_each(|child| self.collect(child, locals));
        locals.truncate(outer_locals);
    }

    fn of_data(&self, event: &Event, record: Option<&Value>) -> serde_json::Result<Value> {
        let stored: IndexMap<&str, &RawValue> = serde_json::from_slice(&event.data)?;
        let mut data =
            if self.is_whole { serde_json::from_slice(&event.data)? } else { serde_json::Map::new() };
        for (name, reads) in &self.members {
            if let Some(record) = record.filter(|_| name == "record") {
                data.insert(name.clone(), reads.project(record));
            } else if let Some((_, value)) = stored.iter().find(|(field, _)| field.eq_ignore_ascii_case(name))
            {
                data.insert(name.clone(), reads.project(&serde_json::from_str(value.get())?));
            }
        }
        Ok(data.into())
    }

    /// The parts of `value` that are read. An empty field, or a part of one, is `null`.
    fn project(&self, value: &Value) -> Value {
        if self.members.is_empty() || self.is_whole && !value.is_object() {
            return value.clone();
        }
        let mut projected = value.as_object().filter(|_| self.is_whole).cloned().unwrap_or_default();
        for (name, reads) in &self.members {
            let member =
                value.as_object().into_iter().flatten().find(|(field, _)| field.eq_ignore_ascii_case(name));
            projected.insert(name.clone(), reads.project(member.map_or(&Value::Null, |(_, value)| value)));
        }
        projected.into()
    }

    /// Each name at the end of a branch, dotted.
    pub fn leaves(&self) -> Vec<(String, &Self)> {
        let leaves = self.members.iter().flat_map(|(name, reads)| {
            let below = reads.leaves().into_iter().map(move |(path, leaf)| (format!("{name}.{path}"), leaf));
            reads.is_whole.then(|| (name.clone(), reads)).into_iter().chain(below)
        });
        leaves.collect()
    }
}

/// A loop's range comes first.
fn children(expression: &IdedExpr) -> Vec<&IdedExpr> {
    match &expression.expr {
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::Select(select) => vec![&select.operand],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => {
            let entries = map.entries.iter().flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            });
            entries.collect()
        }
        Expr::Comprehension(each) => {
            vec![&each.iter_range, &each.accu_init, &each.loop_cond, &each.loop_step, &each.result]
        }
        _ => Vec::new(),
    }
}

/// The crate finds these mistakes only when an event meets them, and would then fail on every such event.
fn check_calls(expression: &IdedExpr) -> Result<(), String> {
    if let Expr::Call(CallExpr { func_name: name, args, .. }) = &expression.expr {
        // An operator's name starts with a symbol.
        if name.starts_with(char::is_alphabetic) && ENV.function(name).is_none() {
            return Err(format!("calls `{name}`, which is not one of CEL's standard functions"));
        }
        if let ("matches", Some(pattern @ IdedExpr { expr: Expr::Literal(_), .. })) =
            (name.as_str(), args.last())
        {
            let text = IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::String(String::new().into())) };
            let trial = CallExpr { func_name: name.clone(), target: None, args: vec![text, pattern.clone()] };
            let tried = Context::with_env(ENV.clone()).resolve(&IdedExpr { id: 0, expr: Expr::Call(trial) });
            tried.map_err(|_| "gives `matches` a pattern that is not a regular expression")?;
        }
    }
    children(expression).into_iter().try_for_each(check_calls)
}

/// The names in `a.b["c"]`, if that is all the expression is.
fn path_of(expression: &IdedExpr) -> Option<Vec<&str>> {
    let (parent, name) = match &expression.expr {
        Expr::Ident(name) => return Some(vec![name]),
        Expr::Select(select) => (&*select.operand, select.field.as_str()),
        Expr::Call(call) if call.func_name == operators::INDEX => match call.args.as_slice() {
            [parent, IdedExpr { expr: Expr::Literal(LiteralValue::String(name)), .. }] => {
                (parent, name.inner())
            }
            _ => return None,
        },
        _ => return None,
    };
    Some([path_of(parent)?, vec![name]].concat())
}

/// The crate's own conversion makes whole numbers unsigned, which no arithmetic with a literal accepts.
fn to_cel(value: Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Into::into),
        Value::String(text) => text.into(),
        Value::Array(items) => items.into_iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(members) => {
            members.into_iter().map(|(name, value)| (name, to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}
