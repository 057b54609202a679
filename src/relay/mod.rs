//! Builds the parts, and owns every task.

mod custody;
pub mod org;
