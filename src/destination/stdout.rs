//! One structured CloudEvent a line.

use std::{
    io::{self, Write},
    sync::Arc,
};

use async_trait::async_trait;
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{Destination, Limits, Outcome};
use crate::event::{Answer, Event, Fault, Result};

pub struct Stdout {
    output: Arc<Mutex<Output>>,
}

struct Output {
    writer: Box<dyn Write + Send>,
    /// A failed write may have left half a line.
    is_torn: bool,
}

impl Output {
    fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        if std::mem::replace(&mut self.is_torn, true) {
            self.writer.write_all(b"\n")?;
        }
        self.writer.write_all(lines)?;
        self.writer.flush()?;
        self.is_torn = false;
        Ok(())
    }
}

impl Stdout {
    pub fn new(writer: impl Write + Send + 'static) -> Self {
        Self { output: Arc::new(Mutex::new(Output { writer: Box::new(writer), is_torn: false })) }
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
        let written = spawn_blocking(move || output.write(&lines)).await;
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
