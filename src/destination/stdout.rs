//! One structured CloudEvent a line.

use std::{io::Write, sync::Arc};

use async_trait::async_trait;
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{Destination, Limits, Outcome};
use crate::event::{Answer, Event, Fault, Result};

pub struct Stdout {
    output: Arc<Mutex<dyn Write + Send>>,
}

impl Stdout {
    pub fn new(output: impl Write + Send + 'static) -> Self {
        Self { output: Arc::new(Mutex::new(output)) }
    }
}

#[async_trait]
impl Destination for Stdout {
    fn limits(&self) -> Limits {
        Limits { batch_events: 2048, batch_bytes: 1 << 20, concurrency: 1, ordered: true }
    }

    async fn check(&self) -> Result<String> {
        Ok("standard output".to_owned())
    }

    async fn send(&self, events: &[Arc<Event>]) -> Vec<Outcome> {
        let mut lines = Vec::new();
        for event in events {
            lines.extend_from_slice(&event.structured());
            lines.push(b'\n');
        }
        // The writer keeps the lock, so a dropped send leaves no half line and is not overtaken.
        let mut output = self.output.clone().lock_owned().await;
        let written = spawn_blocking(move || output.write_all(&lines).and_then(|()| output.flush())).await;
        let outcome = match written.unwrap_or_else(|stopped| Err(stopped.into())) {
            Ok(()) => Outcome::Delivered(Answer::Written),
            Err(error) => Outcome::retry(Fault::new(
                "stdout.unwritable",
                format!("cannot write to standard output: {error}"),
                "Check the program or file that takes the relay's output.",
            )),
        };
        vec![outcome; events.len()]
    }
}
