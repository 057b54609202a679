//! The Pub/Sub API's service.

use std::sync::Arc;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::{
    rpc::Rpc,
    subscription::{Subscription, replay_id},
};
use crate::{
    proto::{
        Error, ErrorCode, FetchRequest, FetchResponse, ProducerEvent, PublishRequest, PublishResponse,
        PublishResult, SchemaInfo, SchemaRequest, TopicInfo, TopicRequest, pub_sub_server::PubSub,
    },
    simulator::{
        Call, Org,
        bus::{MAX_EVENT_BYTES, new_uuid},
        model::{Class, Entity},
        state::State,
    },
};

const MAX_PUBLISH_BYTES: usize = 4 << 20;

pub struct Service(pub Org);

#[tonic::async_trait]
impl PubSub for Service {
    type SubscribeStream = BoxStream<'static, Result<FetchResponse, Status>>;

    async fn subscribe(
        &self,
        request: Request<Streaming<FetchRequest>>,
    ) -> Result<Response<Self::SubscribeStream>, Status> {
        let rpc = Rpc::admit(&mut self.0.state(), Call::Subscribe, request.metadata())?;
        let subscription = Subscription::open(self.0.clone(), rpc, request.into_inner()).await?;
        let mut responses = stream::try_unfold(subscription, |mut subscription| async {
            Ok::<_, Status>(subscription.next().await?.map(|response| (response, subscription)))
        })
        .fuse()
        .boxed();
        let late_headers = self.0.state().settings.late_headers;
        let first = if late_headers { responses.next().await.transpose()? } else { None };
        Ok(Response::new(stream::iter(first.map(Ok)).chain(responses).boxed()))
    }

    async fn get_schema(&self, request: Request<SchemaRequest>) -> Result<Response<SchemaInfo>, Status> {
        let state = &mut *self.0.state();
        let rpc = Rpc::admit(state, Call::GetSchema, request.metadata())?;
        let schema_id = request.into_inner().schema_id;
        if schema_id.is_empty() {
            return Err(rpc.error("schema.validation.failed"));
        }
        let layout =
            state.catalogue.schemas.get(&*schema_id).ok_or_else(|| rpc.error("schema.api.unavailable"))?;
        Ok(Response::new(SchemaInfo { schema_json: layout.schema_json.clone(), schema_id, rpc_id: rpc.id }))
    }

    async fn get_topic(&self, request: Request<TopicRequest>) -> Result<Response<TopicInfo>, Status> {
        let state = &mut *self.0.state();
        let rpc = Rpc::admit(state, Call::GetTopic, request.metadata())?;
        let topic_name = request.into_inner().topic_name;
        rpc.check_topic(state, &topic_name)?;
        let entity = state.catalogue.find(&topic_name);
        Ok(Response::new(TopicInfo {
            tenant_guid: format!("core/prod/{}", state.settings.org_id),
            can_publish: entity.is_some_and(takes_publishes),
            can_subscribe: entity.is_none_or(|entity| entity.allowed),
            // A channel mixes schemas, and names none.
            schema_id: entity.map(|entity| entity.layout.schema_id.to_string()).unwrap_or_default(),
            topic_name,
            rpc_id: rpc.id,
        }))
    }

    async fn publish(&self, request: Request<PublishRequest>) -> Result<Response<PublishResponse>, Status> {
        let state = &mut *self.0.state();
        let rpc = Rpc::admit(state, Call::Publish, request.metadata())?;
        let request = request.into_inner();
        if request.encoded_len() > MAX_PUBLISH_BYTES {
            return Err(Status::unavailable("upstream connect error or disconnect/reset before headers"));
        }
        rpc.check_topic(state, &request.topic_name)?;
        let entity = state.catalogue.find(&request.topic_name).filter(|entity| takes_publishes(entity));
        let entity = entity.ok_or_else(|| rpc.error("topic.meta.permission"))?;
        if request.events.is_empty() {
            return Err(rpc.error("publish.event.count.invalid"));
        }
        let (index, schema_id) = (entity.index, entity.layout.schema_id.to_string());
        let results = request.events.into_iter().map(|event| publish_one(state, index, event)).collect();
        Ok(Response::new(PublishResponse { results, schema_id, rpc_id: rpc.id }))
    }
}

fn takes_publishes(entity: &Entity) -> bool {
    entity.allowed && entity.layout.class == Class::Event
}

fn publish_one(state: &mut State, entity: usize, event: ProducerEvent) -> PublishResult {
    let id: Arc<str> = if event.id.is_empty() { new_uuid() } else { event.id.into() };
    let result = PublishResult { correlation_key: id.to_string(), ..PublishResult::default() };
    let name = &state.catalogue.entities[entity].layout.name;
    let layout =
        state.catalogue.schemas.get(&*event.schema_id).filter(|layout| layout.name == *name).cloned();
    let problem = match layout {
        None => "The schema ID isn't one of this event's.",
        Some(_) if event.payload.len() > MAX_EVENT_BYTES => "The event is larger than 1 MB.",
        Some(layout) if state.publishes.admit(state.clock.now(), state.settings.hourly_publish_limit) => {
            let position = state.accept_published(entity, &layout, id, event.payload);
            return PublishResult { replay_id: replay_id(position, &state.settings), ..result };
        }
        Some(_) => "LIMIT_EXCEEDED: The org has exceeded its hourly limit of published events.",
    };
    PublishResult {
        error: Some(Error { code: ErrorCode::Publish.into(), msg: problem.to_owned() }),
        ..result
    }
}
