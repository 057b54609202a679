//! Making things go wrong.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::{Org, must};
use crate::simulator::{Call, Interrupt, api, script::Refusal};

impl Org {
    /// Refuses the next gRPC calls with a Salesforce error code, such as `service.unavailable`.
    #[track_caller]
    pub fn fail_grpc(&self, call: Call, times: usize, code: &str) {
        must(self.refuse(call, times, Refusal::Grpc { code: code.to_owned() }));
    }

    /// Answers the next logins or REST calls with this status and body. A `null` body is empty, and
    /// a string is HTML.
    #[track_caller]
    pub fn fail_http(&self, call: Call, times: usize, status: u16, body: Value) {
        must(self.refuse(call, times, Refusal::Http { status, body }));
    }

    pub(in crate::simulator) fn refuse(
        &self,
        call: Call,
        times: usize,
        refusal: Refusal,
    ) -> anyhow::Result<()> {
        match (&refusal, call.is_grpc()) {
            (Refusal::Grpc { code }, true) => api::check_error_code(code)?,
            (Refusal::Http { status, .. }, false) => drop(http::StatusCode::from_u16(*status)?),
            _ => anyhow::bail!("a gRPC call takes an error code, and any other call an HTTP status"),
        }
        self.state().script.refusals.push(call, times, refusal);
        Ok(())
    }

    /// Runs `hook` after each of the next REST calls has read its answer, and before it is sent.
    /// The hook may block.
    pub fn before_reply(&self, call: Call, times: usize, hook: impl FnMut(&Org) + Send + 'static) {
        self.state().script.hooks.push(call, times, Arc::new(Mutex::new(hook)));
    }

    /// Drops the refusals and hooks that still wait.
    pub fn heal(&self) {
        self.state().script.heal();
    }

    /// Interrupts the open streams of one topic, or of all.
    #[track_caller]
    pub fn interrupt(&self, topic: Option<&str>, interrupt: Interrupt) {
        must(self.try_interrupt(topic, interrupt));
    }

    pub(in crate::simulator) fn try_interrupt(
        &self,
        topic: Option<&str>,
        interrupt: Interrupt,
    ) -> anyhow::Result<()> {
        if let Interrupt::Fail(code) = &interrupt {
            api::check_error_code(code)?;
        }
        self.state().bus.interrupt(topic, &interrupt);
        Ok(())
    }

    /// Ends every open stream with a Salesforce error code.
    #[track_caller]
    pub fn break_streams(&self, code: &str) {
        self.interrupt(None, Interrupt::Fail(code.to_owned()));
    }

    /// Closes every open Pub/Sub connection without a word.
    pub fn drop_connections(&self) {
        self.connections.cut();
    }

    /// Open Pub/Sub connections stay open but never carry another byte. New ones work.
    pub fn freeze_connections(&self) {
        self.connections.freeze();
        self.interrupt(None, Interrupt::End);
    }

    /// Open streams carry on, as on Salesforce.
    pub fn revoke_access_tokens(&self) {
        self.state().sessions.revoke_access_tokens();
    }

    pub fn revoke_refresh_tokens(&self) {
        self.state().sessions.revoke_refresh_tokens();
    }

    /// As an org move can: retained events are gone, replay IDs start again lower, and streams break.
    pub fn reset_replay_ids(&self) {
        let state = &mut *self.state();
        state.bus.reset(state.clock.now());
    }
}
