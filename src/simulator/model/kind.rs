//! Field types, and what each API calls them.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Text,
    LongText,
    Email,
    Phone,
    Url,
    Picklist,
    MultiPicklist,
    Reference,
    Checkbox,
    Integer,
    Number,
    Currency,
    Percent,
    Date,
    DateTime,
    Time,
    Address,
    Location,
    PersonName,
    /// `Account.Name` with person accounts: a business's name, or a person's in parts.
    AccountName,
}

pub struct Names {
    /// In the `doc` of an Avro field.
    pub doc: &'static str,
    /// An Avro primitive, or the name of a record.
    pub avro: &'static str,
    pub describe: &'static str,
}

impl Kind {
    pub fn names(self) -> Names {
        let (doc, avro, describe) = match self {
            Self::Text => ("Text", "string", "string"),
            Self::LongText => ("StringPlusClob", "string", "textarea"),
            Self::Email => ("Email", "string", "email"),
            Self::Phone => ("Phone", "string", "phone"),
            Self::Url => ("Url", "string", "url"),
            Self::Picklist => ("DynamicEnum", "string", "picklist"),
            Self::MultiPicklist => ("MultiEnum", "string", "multipicklist"),
            Self::Reference => ("EntityId", "string", "reference"),
            Self::Checkbox => ("Boolean", "boolean", "boolean"),
            Self::Integer => ("Integer", "int", "int"),
            Self::Number => ("Double", "double", "double"),
            Self::Currency => ("Currency", "double", "currency"),
            Self::Percent => ("Percent", "double", "percent"),
            Self::Date => ("DateOnly", "long", "date"),
            Self::DateTime => ("DateTime", "long", "datetime"),
            Self::Time => ("TimeOnly", "long", "time"),
            Self::Address => ("Address", "Address", "address"),
            Self::Location => ("Location", "Location", "location"),
            Self::PersonName => ("PersonName", "PersonName", "string"),
            Self::AccountName => ("Switchable_PersonName", "Switchable_PersonName", "string"),
        };
        Names { doc, avro, describe }
    }

    /// The members of a compound type.
    pub fn parts(self) -> &'static [(&'static str, Kind)] {
        match self {
            Self::Address => &[
                ("Street", Self::Text),
                ("City", Self::Text),
                ("State", Self::Text),
                ("PostalCode", Self::Text),
                ("Country", Self::Text),
                ("Latitude", Self::Number),
                ("Longitude", Self::Number),
                ("GeocodeAccuracy", Self::Picklist),
            ],
            Self::Location => &[("Latitude", Self::Number), ("Longitude", Self::Number)],
            Self::PersonName | Self::AccountName => {
                &[("Salutation", Self::Picklist), ("FirstName", Self::Text), ("LastName", Self::Text)]
            }
            _ => &[],
        }
    }

    /// The type of the value that a field holds outside its parts, if it holds one.
    pub fn scalar(self) -> Option<Kind> {
        match self {
            Self::Address | Self::Location | Self::PersonName => None,
            Self::AccountName => Some(Self::Text),
            _ => Some(self),
        }
    }
}
