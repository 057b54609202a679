//! Lets any replica answer: a standby passes each call on to the leader.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::{
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderName, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use tokio::sync::watch;

use super::{
    Operation,
    api::GetStatus,
    operation::{Refusal, bad_request},
    portal,
};
use crate::{
    event::{Fault, Result},
    journal::store::postgres::Leader as Replica,
    net,
};

/// Marks a call that was passed on. It holds the lease's key, which proves that it comes from a replica.
const FORWARDED: HeaderName = HeaderName::from_static("sfrelay-replica");
/// The same as for a call that is not passed on.
const MAX_BODY_BYTES: usize = 2 << 20;

#[derive(Clone, Default, PartialEq)]
pub enum Role {
    /// The journal is embedded, or no leader is known.
    #[default]
    Alone,
    /// With this replica's own entry.
    Leading(Replica),
    /// With the leader's.
    Standby(Replica),
}

#[derive(Clone)]
pub struct Replicas {
    role: watch::Receiver<Role>,
    http: reqwest::Client,
}

impl Replicas {
    pub fn new(role: watch::Receiver<Role>) -> Result<Self> {
        Ok(Self { role, http: net::direct_client()? })
    }

    /// A leader that hangs is given up when its lease has run out.
    async fn ask(mut self, leader: &Replica, request: Request) -> Result<Response> {
        let (head, body) = request.into_parts();
        let body = to_bytes(body, MAX_BODY_BYTES).await;
        let body = body.map_err(|error| bad_request(error.to_string(), "Send less at a time."))?;
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
        let mut call =
            self.http.request(head.method, format!("{}{path}", leader.address.trim_end_matches('/')));
        for name in [header::AUTHORIZATION, header::CONTENT_TYPE, header::ACCEPT] {
            call = head.headers.get(&name).into_iter().fold(call, |call, value| call.header(&name, value));
        }
        let is_deposed = |role: &Role| !matches!(role, Role::Standby(current) if current == leader);
        let answer = tokio::select! {
            answer = call.header(FORWARDED, &leader.holder).body(body).send() => answer.map_err(net::describe),
            _ = self.role.wait_for(is_deposed) => Err("it lost the lease before it answered".to_owned()),
        };
        match answer {
            Ok(answer) if answer.status() != StatusCode::MISDIRECTED_REQUEST => {
                Ok(http::Response::from(answer).map(Body::new))
            }
            answer => {
                let cause = answer.err().unwrap_or_else(|| "what answers there does not lead".to_owned());
                Err(Fault::new(
                    "admin.leader_unreachable",
                    format!(
                        "this standby cannot reach the leader, {}, at {}: {cause}",
                        leader.name, leader.address
                    ),
                    "Try again in a few seconds. If it lasts, set admin.advertise to where other replicas reach each one, and restart them.",
                ))
            }
        }
    }
}

/// Runs after the caller has been admitted.
pub async fn forward(State(replicas): State<Replicas>, request: Request, next: Next) -> Response {
    let Role::Standby(leader) = replicas.role.borrow().clone() else { return next.run(request).await };
    if request.headers().contains_key(FORWARDED) {
        return StatusCode::MISDIRECTED_REQUEST.into_response();
    }
    let (head, body) = request.into_parts();
    match replicas.ask(&leader, Request::from_parts(head.clone(), body)).await {
        Ok(response) => response,
        // Its own status still tells who leads.
        Err(fault) if head.uri.path() == GetStatus::PATH => {
            tracing::warn!(code = fault.code, remedy = fault.remedy, "{}", fault.message);
            next.run(Request::from_parts(head, Body::empty())).await
        }
        Err(fault) if head.uri.path().starts_with(portal::PREFIX) => {
            Refusal(portal::refusal(fault)).into_response()
        }
        Err(fault) => Refusal(fault).into_response(),
    }
}

/// Guards the listener that is for replicas alone. A standby admits callers by the same rules as we do,
/// so what it passes on counts as made on this machine.
pub async fn admit_replicas(State(replicas): State<Replicas>, mut request: Request, next: Next) -> Response {
    let offered = request.headers().get(FORWARDED).map_or(&[][..], HeaderValue::as_bytes);
    let is_replica = matches!(&*replicas.role.borrow(),
        Role::Leading(own) if verify_slices_are_equal(own.holder.as_bytes(), offered).is_ok());
    if !is_replica {
        let message =
            "This address is for other replicas. To call the API from elsewhere, set admin.token.\n";
        return (StatusCode::MISDIRECTED_REQUEST, message).into_response();
    }
    request.headers_mut().insert(header::HOST, HeaderValue::from_static("localhost"));
    next.run(request).await
}
