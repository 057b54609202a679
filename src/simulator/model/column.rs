//! The names by which queries and channel filters know a record's values.

use super::{CREATED_BY, Class, Field, Kind, Layout};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Id,
    IsDeleted,
    Stamp,
    Slot(usize),
    IsPerson {
        last_name: usize,
    },
    FullName {
        last_name: usize,
        business: Option<usize>,
    },
    /// Queries have it and change events do not.
    PhotoUrl,
    /// An address or location as a whole.
    Compound {
        first_slot: usize,
    },
    /// A field of `ChangeEventHeader`.
    Header(&'static str),
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    pub source: Source,
    /// The compound field that it is part of.
    pub parent: Option<String>,
}

impl Column {
    pub fn new(name: impl Into<String>, kind: Kind, source: Source) -> Self {
        Self { name: name.into(), kind, source, parent: None }
    }

    fn within(self, field: &Field) -> Self {
        Self { parent: Some(field.name.clone()), ..self }
    }

    /// What REST shows of the `visible` fields: `BillingCity`, `LastName`, `Depot__Latitude__s`.
    pub fn for_rest<'a>(layout: &Layout, visible: impl Iterator<Item = &'a Field>) -> Vec<Self> {
        let mut columns = vec![Self::new("Id", Kind::Reference, Source::Id)];
        if layout.class == Class::Object {
            columns.push(Self::new("IsDeleted", Kind::Checkbox, Source::IsDeleted));
            columns.push(Self::new("SystemModstamp", Kind::DateTime, Source::Stamp));
        }
        for field in visible.filter(|field| layout.class == Class::Object || field.first_slot != CREATED_BY) {
            columns.extend(Self::for_whole(field));
            columns.extend(field.parts().map(|(slot, part, kind)| {
                let name = match (field.name.strip_suffix("__c"), field.name.strip_suffix("Address")) {
                    (Some(stem), _) => format!("{stem}__{part}__s"),
                    (_, stem) => format!("{}{part}", stem.unwrap_or_default()),
                };
                Self::new(name, kind, Source::Slot(slot)).within(field)
            }));
        }
        columns
    }

    fn for_whole(field: &Field) -> Vec<Self> {
        let whole = |kind, source| Self::new(&field.name, kind, source);
        match field.kind {
            Kind::Address | Kind::Location => {
                vec![whole(field.kind, Source::Compound { first_slot: field.first_slot })]
            }
            Kind::PersonName | Kind::AccountName => {
                let (last_name, business) = (field.part_slots().end - 1, field.scalar_slot());
                // As on Salesforce, `Name` names itself as its compound field.
                let name = whole(Kind::Text, Source::FullName { last_name, business }).within(field);
                let mut columns = vec![name, Self::new("PhotoUrl", Kind::Url, Source::PhotoUrl)];
                columns.extend(
                    business.map(|_| {
                        Self::new("IsPersonAccount", Kind::Checkbox, Source::IsPerson { last_name })
                    }),
                );
                columns
            }
            kind => vec![whole(kind, Source::Slot(field.first_slot))],
        }
    }

    /// What a channel's filter may name: `BillingAddress.City`, `ChangeEventHeader.changeType`.
    pub fn for_filter(layout: &Layout) -> Vec<Self> {
        let header = ["changeType", "entityName", "changeOrigin", "commitUser"]
            .map(|name| Self::new(format!("ChangeEventHeader.{name}"), Kind::Text, Source::Header(name)));
        let mut columns = if layout.class == Class::Object { header.to_vec() } else { Vec::new() };
        for field in &layout.fields {
            let scalar = field.scalar_slot().zip(field.kind.scalar());
            columns.extend(scalar.map(|(slot, kind)| Self::new(&field.name, kind, Source::Slot(slot))));
            columns.extend(field.parts().map(|(slot, part, kind)| {
                Self::new(format!("{}.{part}", field.name), kind, Source::Slot(slot))
            }));
        }
        columns
    }
}
