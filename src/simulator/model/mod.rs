//! Objects and events: their fields, schemas and records.

mod catalogue;
mod cell;
mod column;
pub mod id;
mod kind;
mod layout;
mod record;
pub mod sample;
mod schema;
pub mod trucking;

pub use catalogue::{Catalogue, Entity};
pub use cell::Cell;
pub use column::{Column, Source};
pub use kind::Kind;
pub use layout::{CREATED_BY, CREATED_DATE, Class, Field, Layout, MODIFIED_BY, MODIFIED_DATE};
pub use record::Record;
pub use schema::ChangeType;
