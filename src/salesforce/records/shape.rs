//! Lays a flat row from the REST or Bulk API out as the event's schema has it.

use indexmap::IndexSet;
use jiff::{civil, tz::Offset};

use crate::{
    event::{Field, FieldType, Time},
    salesforce::{
        decode::Cell,
        rest::{Described, DescribedField},
    },
};

/// Types that Bulk API refuses, or whose content a query does not return.
const UNREADABLE_TYPES: [&str; 4] = ["address", "location", "base64", "complexvalue"];

pub struct Shape {
    /// The fields to select. A row holds their values in this order, as text, with null as empty.
    pub columns: IndexSet<String>,
    sources: Vec<Source>,
}

/// The columns from which one field of the event comes. It has none if the user may not read it.
#[derive(Default)]
struct Source {
    plain: Option<usize>,
    members: Vec<Option<usize>>,
    /// A user's preferences are a list in events, and one checkbox each in a row.
    items: Vec<(usize, String)>,
}

impl Shape {
    /// `first` are the columns that are wanted besides the event's fields.
    pub fn new(fields: &[Field], object: &Described, first: &[&str]) -> Self {
        let mut columns: IndexSet<_> = first.iter().map(|&name| name.to_owned()).collect();
        let mut select = |field: &DescribedField| columns.insert_full(field.name.clone()).0;
        let sources = fields.iter().map(|field| {
            let mut source = Source::default();
            if field.field_type == FieldType::List {
                let flags = object.fields.iter().filter(|flag| flag.field_type == "boolean");
                let items = flags.filter_map(|flag| Some((flag, flag.name.strip_prefix(&field.name)?)));
                source.items = items.map(|(flag, item)| (select(flag), item.to_owned())).collect();
                return source;
            }
            if field.field_type != FieldType::Compound {
                source.plain = column(object, &field.name).map(&mut select);
            }
            let members = field.members.iter().map(|member| member_column(object, &field.name, &member.name));
            source.members = members.map(|member| member.map(&mut select)).collect();
            source
        });
        let sources = sources.collect();
        Self { columns, sources }
    }

    /// Fails with the name of a column whose value does not have its field's type.
    pub fn cells<'a>(
        &self,
        fields: &[Field],
        value: impl Fn(usize) -> &'a str,
    ) -> Result<Vec<Cell<'a>>, &str> {
        let read = |field: &Field, column: Option<usize>| match column.map(|column| (column, value(column))) {
            None | Some((_, "")) => Ok(Cell::Empty),
            Some((column, text)) => cell(field.field_type, text).ok_or(self.columns[column].as_str()),
        };
        let cells = fields.iter().zip(&self.sources).map(|(field, source)| {
            if !source.items.is_empty() {
                let set = source.items.iter().filter(|(column, _)| value(*column) == "true");
                return Ok(Cell::List(set.map(|(_, item)| Cell::Text(item.clone().into())).collect()));
            }
            // Of accounts, only a person's has the parts of a name.
            if source.members.iter().flatten().any(|&column| !value(column).is_empty()) {
                let members = field.members.iter().zip(&source.members);
                return members
                    .map(|(member, &column)| read(member, column))
                    .collect::<Result<_, _>>()
                    .map(Cell::Compound);
            }
            read(field, source.plain)
        });
        cells.collect()
    }
}

/// The readable field of that name, in any letter case.
pub fn column<'a>(object: &'a Described, name: &str) -> Option<&'a DescribedField> {
    let field = object.fields.iter().find(|field| field.name.eq_ignore_ascii_case(name));
    field.filter(|field| !UNREADABLE_TYPES.contains(&field.field_type.as_str()))
}

/// `Name.LastName` is `LastName`, `BillingAddress.City` is `BillingCity`, and `Site__c.Latitude` is
/// `Site__Latitude__s`.
pub fn member_column<'a>(object: &'a Described, compound: &str, member: &str) -> Option<&'a DescribedField> {
    let (compound, member) = (compound.to_ascii_lowercase(), member.to_ascii_lowercase());
    let names = match compound.rsplit_once("__") {
        Some((stem, "c")) => vec![format!("{stem}__{member}__s")],
        Some((stem, "pc")) => vec![format!("{stem}__{member}__ps")],
        _ if compound == "name" => vec![member],
        _ => vec![
            format!("{}{member}", compound.trim_end_matches("address")),
            format!("{compound}{member}"),
            member,
        ],
    };
    // The first name is the rule. The others count only where Salesforce says that they are parts.
    names.iter().enumerate().find_map(|(rank, name)| {
        column(object, name).filter(|field| match &field.compound_field_name {
            Some(parent) => parent.eq_ignore_ascii_case(&compound),
            None => rank == 0,
        })
    })
}

fn cell(field_type: FieldType, text: &str) -> Option<Cell<'_>> {
    let at_utc = |time: civil::DateTime| Some(Offset::UTC.to_timestamp(time).ok()?.as_millisecond());
    let instant = || text.parse().ok().map(Time::millis);
    let date = || at_utc(text.parse::<civil::Date>().ok()?.into());
    Some(match field_type {
        FieldType::Boolean => Cell::Boolean(text.parse().ok()?),
        FieldType::Number => Cell::Number(text.parse().ok()?),
        // A date of a type that the schema does not label is streamed as its milliseconds.
        FieldType::Integer => {
            Cell::Integer(text.trim_end_matches(".0").parse().ok().or_else(instant).or_else(date)?)
        }
        FieldType::DateTime | FieldType::Date => Cell::Integer(instant().or_else(date)?),
        FieldType::Time => Cell::Integer(at_utc(
            civil::date(1970, 1, 1).to_datetime(text.trim_end_matches('Z').parse().ok()?),
        )?),
        _ => Cell::Text(text.into()),
    })
}

#[cfg(test)]
pub mod tests {
    use serde_json::json;

    use super::*;

    /// Each field is `Name`, or `Name/Compound`.
    pub fn described(fields: &[&str]) -> Described {
        let fields = fields.iter().map(|field| {
            let (name, compound) = field.split_once('/').map_or((*field, None), |(a, b)| (a, Some(b)));
            json!({"name": name, "type": "string", "compoundFieldName": compound})
        });
        let fields: Vec<_> = fields.collect();
        serde_json::from_value(json!({"name": "Account", "queryable": true, "fields": fields})).unwrap()
    }

    #[test]
    fn finds_each_kind_of_member() {
        let object = described(&[
            "LastName/Name",
            "BillingCity/BillingAddress",
            "City/Address",
            "State",
            "ns__Site__Latitude__s/ns__Site__c",
            "Home__Latitude__ps/Home__pc",
        ]);
        let find =
            |compound, member| member_column(&object, compound, member).map(|field| field.name.as_str());
        assert_eq!(find("Name", "LastName"), Some("LastName"));
        assert_eq!(find("billingaddress", "city"), Some("BillingCity"));
        assert_eq!(find("Address", "City"), Some("City"));
        assert_eq!(find("ns__Site__c", "Latitude"), Some("ns__Site__Latitude__s"));
        assert_eq!(find("Home__pc", "Latitude"), Some("Home__Latitude__ps"));
        assert_eq!(find("ShippingAddress", "City"), None);
        assert_eq!(find("ShippingAddress", "State"), None);
    }

    #[test]
    fn reads_values_as_either_api_writes_them() {
        for (field_type, text, millis) in [
            (FieldType::DateTime, "2026-03-04T10:15:30.000+0000", 1_772_619_330_000),
            (FieldType::DateTime, "2026-03-04T10:15:30.000Z", 1_772_619_330_000),
            (FieldType::Date, "2026-03-04", 1_772_582_400_000),
            (FieldType::Time, "10:15:30.007Z", 36_930_007),
            (FieldType::Integer, "-100.0", -100),
            (FieldType::Integer, "2026-03-04", 1_772_582_400_000),
        ] {
            assert_eq!(cell(field_type, text).unwrap().integer(), Some(millis), "{text}");
        }
        assert!(matches!(cell(FieldType::Number, "1.5E7"), Some(Cell::Number(15e6))));
        assert!(cell(FieldType::Boolean, "maybe").is_none());
    }
}
