//! An event's Avro schema, made ready for decoding.

use apache_avro::{
    Schema as Avro,
    schema::{NamesRef, RecordSchema, ResolvedSchema, UnionSchema},
};

use super::{Cell, Undecodable, header::Layout, payload::Payload};
use crate::event::{Field, FieldType};

/// Salesforce's own limit is 1 MB.
const MAX_PAYLOAD_BYTES: usize = 8 << 20;
const MAX_SCHEMA_BYTES: usize = 8 << 20;
/// Salesforce's schemas nest three deep, and an object has under 1,000 fields.
const MAX_DEPTH: usize = 12;
const MAX_TYPES: usize = 100_000;

pub struct Schema {
    pub id: String,
    /// The event's API name, such as `Order__e` or `AccountChangeEvent`.
    pub name: String,
    /// Without a change event's header.
    pub fields: Vec<Field>,
    pub(super) header: Option<Layout>,
    /// Of each field, with every reference replaced by its type, so that decoding looks nothing up.
    types: Vec<Avro>,
}

impl Schema {
    pub fn compile(id: &str, json: &str) -> Result<Self, Undecodable> {
        if json.len() > MAX_SCHEMA_BYTES {
            return Err(unusable("it is larger than 8 MiB"));
        }
        let parsed = Avro::parse_str(json).map_err(unusable)?;
        let resolved = ResolvedSchema::new(&parsed).map_err(unusable)?;
        let avro = Inliner { names: resolved.get_names(), types: 0 }.inline(&parsed, 0)?;
        let Avro::Record(record) = avro else { return Err(unusable("it is not a record")) };
        let mut fields = fields_of(&record);
        let is_change = fields.first().is_some_and(|field| field.name == "ChangeEventHeader");
        let header = is_change.then(|| Layout::of(&fields.remove(0).members)).transpose()?;
        let name = record.name.name().to_owned();
        let types = record.fields.into_iter().map(|field| field.schema).collect();
        Ok(Self { id: id.to_owned(), name, fields, header, types })
    }

    pub fn is_change(&self) -> bool {
        self.header.is_some()
    }

    /// Salesforce's names ignore letter case.
    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name.eq_ignore_ascii_case(name))
    }

    /// One cell for each field, after one for the header if this is a change.
    pub(super) fn read<'a>(&self, payload: &'a [u8]) -> Result<Vec<Cell<'a>>, Undecodable> {
        if payload.len() > MAX_PAYLOAD_BYTES {
            return Err(Undecodable::new("the payload is larger than 8 MiB"));
        }
        let mut payload = Payload(payload);
        let cells = payload.cells(self.types.iter()).map_err(|flaw| Undecodable::new(flaw.to_string()))?;
        match payload.0.len() {
            0 => Ok(cells),
            // The wrong schema can decode without an error.
            left => Err(Undecodable::new(format!("{left} bytes follow the schema's last field"))),
        }
    }
}

pub(super) fn unusable(reason: impl std::fmt::Display) -> Undecodable {
    Undecodable::new(format!("the schema is unusable: {reason}"))
}

struct Inliner<'a> {
    names: &'a NamesRef<'a>,
    types: usize,
}

impl Inliner<'_> {
    /// Also refuses types that take no bytes, so that a payload's size bounds the work on it.
    fn inline(&mut self, schema: &Avro, depth: usize) -> Result<Avro, Undecodable> {
        self.types += 1;
        if depth > MAX_DEPTH || self.types > MAX_TYPES {
            return Err(unusable(format!("it nests deeper than {MAX_DEPTH} or has over {MAX_TYPES} types")));
        }
        Ok(match schema {
            Avro::Ref { name } => {
                let named = self.names.get(name).ok_or_else(|| unusable("it refers to an unknown type"))?;
                self.inline(named, depth)?
            }
            Avro::Record(record) if !record.fields.is_empty() => {
                let mut record = record.clone();
                record.attributes.clear();
                for field in &mut record.fields {
                    field.schema = self.inline(&field.schema, depth + 1)?;
                }
                Avro::Record(record)
            }
            Avro::Array(array) => {
                let mut array = array.clone();
                *array.items = self.inline(&array.items, depth + 1)?;
                Avro::Array(array)
            }
            Avro::Union(union) => {
                let branches = union.variants().iter().map(|branch| match branch {
                    Avro::Null => Ok(Avro::Null),
                    branch => self.inline(branch, depth + 1),
                });
                let branches: Vec<_> = branches.collect::<Result<_, _>>()?;
                if branches.iter().filter_map(record_in).count() > 1 {
                    return Err(unusable("a union holds several records"));
                }
                Avro::Union(UnionSchema::new(branches).map_err(unusable)?)
            }
            Avro::Map(_) => return Err(unusable("it holds a map")),
            Avro::Null | Avro::Record(_) => return Err(unusable("a field can hold no value")),
            Avro::Fixed(fixed) if fixed.size == 0 => return Err(unusable("a field can hold no value")),
            plain => plain.clone(),
        })
    }
}

fn record_in(schema: &Avro) -> Option<&RecordSchema> {
    match schema {
        Avro::Record(record) => Some(record),
        Avro::Array(array) => record_in(&array.items),
        Avro::Union(union) => union.variants().iter().find_map(record_in),
        _ => None,
    }
}

fn fields_of(record: &RecordSchema) -> Vec<Field> {
    let fields = record.fields.iter().map(|field| Field {
        name: field.name.clone(),
        // `doc` is `Role:Type`, and a custom field's ID may follow.
        field_type: type_of(&field.schema, field.doc.as_deref().and_then(|doc| doc.split(':').nth(1))),
        members: record_in(&field.schema).map(fields_of).unwrap_or_default(),
    });
    fields.collect()
}

fn type_of(schema: &Avro, salesforce_type: Option<&str>) -> FieldType {
    match (schema, salesforce_type) {
        (Avro::Long, Some("DateTime")) | (Avro::TimestampMillis, _) => FieldType::DateTime,
        (Avro::Long, Some("DateOnly" | "Birthday" | "DueDate")) => FieldType::Date,
        (Avro::Long | Avro::Int, Some("TimeOnly")) | (Avro::TimeMillis, _) => FieldType::Time,
        (Avro::Long | Avro::Int, _) => FieldType::Integer,
        (Avro::Double | Avro::Float, _) => FieldType::Number,
        (Avro::Boolean, _) => FieldType::Boolean,
        (Avro::String | Avro::Enum(_) | Avro::Bytes | Avro::Fixed(_) | Avro::Uuid(_), _) => FieldType::Text,
        (Avro::Record(_), _) => FieldType::Compound,
        (Avro::Array(_), _) => FieldType::List,
        (Avro::Union(union), _) => {
            let branches = union.variants().iter().filter(|branch| !matches!(branch, Avro::Null));
            match branches.map(|branch| type_of(branch, salesforce_type)).collect::<Vec<_>>()[..] {
                [only] => only,
                [FieldType::Text, FieldType::Compound] | [FieldType::Compound, FieldType::Text] => {
                    FieldType::TextOrCompound
                }
                _ => FieldType::Other,
            }
        }
        _ => FieldType::Other,
    }
}
