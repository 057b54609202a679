//! Made-up values. Each is a function of its record's number, so generated records take no room.

use std::fmt::Write;

use super::{CREATED_BY, CREATED_DATE, Cell, Field, Kind, id};
use crate::simulator::{
    USER_ID,
    clock::{DAY, Millis, SECOND, truncate},
};

type Words = &'static [&'static str];

pub const TREES: Words =
    &["Birch", "Cedar", "Aspen", "Juniper", "Alder", "Rowan", "Maple", "Hazel", "Larch", "Willow"];
pub const TRADES: Words = &["Foods", "Timber", "Steel", "Textiles", "Energy", "Glass", "Paper", "Motors"];
pub const CITIES: Words =
    &["Denver", "Tulsa", "Reno", "Boise", "Omaha", "Fresno", "El Paso", "Spokane", "Wichita"];
pub const CARRIERS: Words = &["Redrock", "Bluewater", "Northline"];
pub const STATUSES: Words = &["Picked up", "In transit", "Out for delivery", "Delivered"];
const PROSE: Words = &[
    "pallets",
    "dock",
    "weekly",
    "refrigerated",
    "freight",
    "before",
    "noon",
    "call",
    "gate",
    "north",
    "fragile",
    "liftgate",
    "invoice",
    "route",
    "driver",
    "seal",
];

#[derive(Clone, Copy)]
pub enum Sample {
    Null,
    /// The record's number.
    Serial,
    /// When the record was made.
    Stamp,
    User,
    Company,
    Street,
    OneOf(Words),
    /// A prefix and a number, of so many that values repeat.
    Code(&'static str, u64),
    Any(Kind),
}

impl Sample {
    /// One for each of the field's slots.
    pub fn for_field(field: &Field) -> Vec<Self> {
        let personal = field.name.starts_with("Person");
        let parts = field.parts().map(|(_, name, kind)| {
            if personal || field.kind == Kind::AccountName { Self::Null } else { Self::named(name, kind) }
        });
        let scalar = field.kind.scalar().map(|kind| match field.first_slot {
            CREATED_DATE => Self::Stamp,
            CREATED_BY => Self::User,
            _ if personal => Self::Null,
            _ => Self::named(&field.name, kind),
        });
        parts.chain(scalar).collect()
    }

    fn named(name: &str, kind: Kind) -> Self {
        match (name, kind) {
            ("Sequence__c", Kind::Number) => Self::Serial,
            ("LastModifiedDate" | "EventDate", Kind::DateTime) => Self::Stamp,
            ("LastModifiedById" | "OwnerId", Kind::Reference) => Self::User,
            (_, Kind::Text | Kind::Picklist) => match name {
                "Name" => Self::Company,
                "Street" => Self::Street,
                "City" | "City__c" => Self::OneOf(CITIES),
                "State" => Self::OneOf(&["CO", "OK", "NV", "ID", "NE", "CA", "TX", "WA"]),
                "Country" => Self::OneOf(&["United States"]),
                "PostalCode" => Self::Code("8", 10_000),
                "Salutation" | "GeocodeAccuracy" | "EventIdentifier" => Self::Null,
                "FirstName" | "LastName" => Self::OneOf(TREES),
                "Industry" => Self::OneOf(TRADES),
                "Carrier__c" => Self::OneOf(CARRIERS),
                "Region__c" => Self::OneOf(&["West", "Central", "East"]),
                "Status__c" => Self::OneOf(STATUSES),
                "Shipment_Number__c" => Self::Code("SHP-", 1_000),
                "Order_Number__c" => Self::Code("ORD-", 1_000_000_000),
                _ => Self::Any(kind),
            },
            _ => Self::Any(kind),
        }
    }

    pub fn value(self, serial: u64, slot: usize, made: Millis) -> Cell {
        let dice = xxhash_rust::xxh3::xxh3_64_with_seed(&serial.to_le_bytes(), slot as u64);
        let pick = |words: Words, shift: u32| words[(dice >> shift) as usize % words.len()];
        match self {
            Self::Null => Cell::Null,
            Self::Serial => Cell::Number(serial as f64),
            Self::Stamp => Cell::Long(made),
            Self::User => Cell::text(USER_ID),
            Self::Company => Cell::text(format!("{} {} {serial}", pick(TREES, 0), pick(TRADES, 8))),
            Self::Street => Cell::text(format!("{} {} Road", 1 + dice % 9_000, pick(TREES, 16))),
            Self::OneOf(words) => Cell::text(pick(words, 0)),
            Self::Code(prefix, count) => Cell::text(format!("{prefix}{:04}", dice % count)),
            Self::Any(kind) => match kind {
                Kind::Checkbox => Cell::Bool(dice.is_multiple_of(2)),
                Kind::Integer => Cell::Long((dice % 5_000) as i64),
                Kind::Number | Kind::Percent => Cell::Number((dice % 9_000) as f64 / 100.0),
                Kind::Currency => Cell::Number((dice % 100_000_000) as f64 / 100.0),
                Kind::Date => Cell::Long(truncate(made, DAY) + (dice % 365) as i64 * DAY),
                Kind::DateTime => Cell::Long(truncate(made, SECOND) + (dice % 500_000) as i64 * SECOND),
                Kind::Time => Cell::Long((dice % 86_400) as i64 * SECOND),
                Kind::Email => Cell::text(format!("dock{}@freight.example", dice % 100_000)),
                Kind::Phone => Cell::text(format!("({}) 555-01{:02}", 200 + dice % 700, (dice >> 16) % 100)),
                Kind::Url => Cell::text(format!("https://site{}.example", dice % 100_000)),
                Kind::Reference => Cell::text(id::numbered("001", 1 + dice % 1_000)),
                Kind::Picklist => Cell::text(pick(&["Standard", "Priority", "Gold", "Low", "Active"], 0)),
                Kind::MultiPicklist => Cell::text(format!("{};{}", pick(TREES, 0), pick(TRADES, 8))),
                Kind::LongText => Cell::text((1..8).fold(pick(PROSE, 0).to_owned(), |mut text, word| {
                    let _ = write!(text, " {}", pick(PROSE, word * 4));
                    text
                })),
                _ => Cell::text(id::digits(dice, 7)),
            },
        }
    }
}
