//! A backup of the running relay's journal, as a download.

use std::{
    io::{self, Write},
    time::Duration,
};

use axum::{
    Extension,
    body::Body,
    extract::State,
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use tokio::{runtime::Handle, sync::mpsc};
use tokio_stream::wrappers::ReceiverStream;

use super::{
    Admin,
    access::Caller,
    operation::{Call, Refusal},
};
use crate::journal::backup;

pub const PATH: &str = "/api/journal/backup";
pub const DESCRIPTION: &str = "The journal at one moment, as `sfrelay journal verify` and `import` read it.";

/// A reader that stalls is dropped, since its snapshot keeps the journal from freeing space.
const LONGEST_STALL: Duration = Duration::from_secs(60);

pub async fn serve(
    State(admin): State<Admin>,
    Extension(caller): Extension<Caller>,
) -> Result<Response, Refusal> {
    let token = caller.admitted_to(PATH).map_err(Refusal)?;
    let store = Call { admin, caller }.leader().map_err(Refusal)?.journal.store().clone();
    let (chunks, body) = mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        let written = backup::stream(&*store, Download(chunks));
        let outcome = written.as_ref().map_or_else(|fault| fault.message.as_str(), |()| "done");
        tracing::info!(target: "sfrelay::audit", token, action = PATH, outcome, "admin action");
    });
    Ok(([(CONTENT_TYPE, "application/octet-stream")], Body::from_stream(ReceiverStream::new(body)))
        .into_response())
}

struct Download(mpsc::Sender<io::Result<Bytes>>);

impl Write for Download {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = Ok(Bytes::copy_from_slice(bytes));
        let sent = Handle::current().block_on(self.0.send_timeout(chunk, LONGEST_STALL));
        sent.map(|()| bytes.len()).map_err(|_| io::Error::other("the caller has stopped reading"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
