//! Tests that need Kafka, LocalStack or PostgreSQL. `scripts/test-services` runs them.

mod kafka;
