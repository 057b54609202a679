//! One version of an object's or event's fields.
//!
//! Values live in numbered slots. A compound field has one for each part. No slot is ever reused,
//! so a record written under one version can be read under any later one.

use std::{ops::Range, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Cell, Kind, sample::Sample, schema};

pub const CREATED_DATE: usize = 0;
pub const CREATED_BY: usize = 1;
/// Objects alone have these two.
pub const MODIFIED_DATE: usize = 2;
pub const MODIFIED_BY: usize = 3;

const MAX_FIELDS: usize = 2_000;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Class {
    Object,
    Event,
    /// A monitoring event's stream.
    Monitoring,
    /// The big object that stores a monitoring event.
    Storage,
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
    pub first_slot: usize,
}

impl Field {
    pub fn part_slots(&self) -> Range<usize> {
        self.first_slot..self.first_slot + self.kind.parts().len()
    }

    pub fn scalar_slot(&self) -> Option<usize> {
        self.kind.scalar().map(|_| self.part_slots().end)
    }

    pub fn slots(&self) -> Range<usize> {
        self.first_slot..self.part_slots().end + usize::from(self.kind.scalar().is_some())
    }

    /// Each part's slot, name and type.
    pub fn parts(&self) -> impl Iterator<Item = (usize, &'static str, Kind)> + use<> {
        self.part_slots().zip(self.kind.parts()).map(|(slot, (name, kind))| (slot, *name, *kind))
    }

    /// Whether `cells` holds this field in parts.
    pub fn has_parts_in(&self, cells: &[Cell]) -> bool {
        !cells[self.part_slots()].iter().all(Cell::is_null)
    }

    fn write(&self, value: &Value, cells: &mut [Cell]) -> Result<()> {
        match (value, self.scalar_slot().zip(self.kind.scalar())) {
            (Value::Null, _) => cells[self.slots()].fill(Cell::Null),
            (Value::Object(parts), _) => {
                for (name, value) in parts {
                    let part = self.parts().find(|(_, part, _)| part.eq_ignore_ascii_case(name));
                    let (slot, _, kind) = part.with_context(|| format!("it has no part {name}"))?;
                    cells[slot] = Cell::from_json(kind, value)?;
                }
            }
            (_, Some((slot, kind))) => cells[slot] = Cell::from_json(kind, value)?,
            (_, None) => bail!("it takes an object of parts"),
        }
        let whole = self.scalar_slot().is_some_and(|slot| !cells[slot].is_null());
        ensure!(!(whole && self.has_parts_in(cells)), "an account is a business or a person, not both");
        Ok(())
    }

    fn read(&self, cells: &[Cell]) -> Value {
        if self.has_parts_in(cells) {
            let filled = self.parts().filter(|(slot, ..)| !cells[*slot].is_null());
            return filled.map(|(slot, name, kind)| (name, cells[slot].to_json(kind))).collect();
        }
        self.scalar_slot().map_or(Value::Null, |slot| cells[slot].to_json(self.kind))
    }
}

#[derive(Clone)]
pub struct Layout {
    pub name: String,
    pub class: Class,
    pub fields: Vec<Field>,
    /// How each slot's value is made up for a generated record.
    pub samples: Vec<Sample>,
    pub schema_id: Arc<str>,
    pub schema_json: String,
}

impl Layout {
    pub fn new(name: &str, class: Class, fields: &Value) -> Result<Self> {
        check_name(name)?;
        let mut layout = Self {
            name: name.to_owned(),
            class,
            fields: Vec::new(),
            samples: Vec::new(),
            schema_id: "".into(),
            schema_json: String::new(),
        };
        layout.change_fields(&json!({"CreatedDate": "date_time", "CreatedById": "reference"}), 0)?;
        if class == Class::Object {
            layout.change_fields(
                &json!({"LastModifiedDate": "date_time", "LastModifiedById": "reference"}),
                0,
            )?;
        }
        layout.altered(fields)
    }

    /// The next version. A retyped field keeps its place and loses its values.
    pub fn altered(&self, fields: &Value) -> Result<Self> {
        let mut next = self.clone();
        next.change_fields(fields, if self.class == Class::Object { 4 } else { 2 })?;
        ensure!(next.fields.len() <= MAX_FIELDS, "{} has over {MAX_FIELDS} fields", self.name);
        let schema = schema::of(&next);
        next.schema_json = schema.to_string();
        next.schema_id = schema::fingerprint(schema)?.into();
        Ok(next)
    }

    fn change_fields(&mut self, fields: &Value, system_fields: usize) -> Result<()> {
        for (name, kind) in fields.as_object().context("fields are an object of names and types")? {
            check_name(name)?;
            let place = self.fields.iter().position(|field| field.name.eq_ignore_ascii_case(name));
            ensure!(place.is_none_or(|place| place >= system_fields), "{name} is a system field");
            let Some(kind) =
                Option::<Kind>::deserialize(kind).with_context(|| format!("the type of {name}"))?
            else {
                self.fields.remove(place.with_context(|| format!("{} has no field {name}", self.name))?);
                continue;
            };
            ensure!(
                self.class == Class::Object || kind.parts().is_empty(),
                "an event has no compound fields"
            );
            let field = Field { name: name.clone(), kind, first_slot: self.samples.len() };
            self.samples.extend(Sample::for_field(&field));
            match place {
                Some(place) => self.fields[place] = field,
                None => self.fields.push(field),
            }
        }
        Ok(())
    }

    pub fn width(&self) -> usize {
        self.samples.len()
    }

    pub fn field(&self, name: &str) -> Result<&Field> {
        let found = self.fields.iter().find(|field| field.name.eq_ignore_ascii_case(name));
        found.with_context(|| format!("{} has no field {name}", self.name))
    }

    /// `Account` is `AccountChangeEvent`, and `Truck__c` is `Truck__ChangeEvent`.
    pub fn event_name(&self) -> String {
        match (self.class, self.name.strip_suffix("__c")) {
            (Class::Object, Some(stem)) => format!("{stem}__ChangeEvent"),
            (Class::Object, None) => format!("{}ChangeEvent", self.name),
            _ => self.name.clone(),
        }
    }

    /// Applies `fields` to `cells` as a merge patch.
    pub fn write(&self, fields: &Value, cells: &mut [Cell]) -> Result<()> {
        for (name, value) in fields.as_object().context("fields are a JSON object")? {
            self.field(name)?.write(value, cells).with_context(|| format!("{}.{name}", self.name))?;
        }
        Ok(())
    }

    /// The fields that have a value.
    pub fn read(&self, cells: &[Cell]) -> Map<String, Value> {
        let all = self.fields.iter().map(|field| (field.name.clone(), field.read(cells)));
        all.filter(|(_, value)| !value.is_null()).collect()
    }
}

fn check_name(name: &str) -> Result<()> {
    let sound = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(sound, "{name:?} is not an API name");
    Ok(())
}
