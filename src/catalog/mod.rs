//! What schemas promise to consumers. Nothing here does I/O.

mod difference;

pub use difference::Difference;
