//! The fields of an event's schema, as consumers see them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub field_type: FieldType,
    /// The parts of a compound field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Field>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FieldType {
    Text,
    Boolean,
    Integer,
    Number,
    DateTime,
    Date,
    Time,
    Compound,
    /// An account's `Name` in an org with person accounts.
    TextOrCompound,
    List,
    Other,
}

impl Field {
    /// Every field and member by its dotted name, such as `BillingAddress.City`.
    pub fn paths(fields: &[Self]) -> Vec<(String, FieldType)> {
        let mut paths = Vec::new();
        for field in fields {
            paths.push((field.name.clone(), field.field_type));
            let members = Self::paths(&field.members).into_iter();
            paths
                .extend(members.map(|(member, field_type)| (format!("{}.{member}", field.name), field_type)));
        }
        paths
    }
}
