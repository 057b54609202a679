use serde_json::json;
use sfrelay::{
    proto::{ProducerEvent, PublishRequest, TopicRequest},
    simulator::{Call, Interrupt, Simulator},
};
use tonic::{
    Code,
    transport::{Certificate, Channel, ClientTlsConfig},
};

use super::*;

const ORDERS: &str = "/event/Order__e";

#[tokio::test]
async fn credit_is_clamped_and_a_stream_without_any_ends_cleanly() {
    let org = Simulator::start();
    org.generate(ORDERS, 300);
    let mut subscriber = Subscriber::open(&org, ORDERS, None, 5_000).await.unwrap();
    let first = subscriber.response().await;
    assert_eq!((first.events.len(), first.pending_num_requested), (100, 0));

    org.configure(|settings| settings.batch_size = 37);
    subscriber.grant(40);
    assert_eq!(subscriber.response().await.pending_num_requested, 3);
    assert_eq!(subscriber.response().await.events.len(), 3);

    org.advance(Duration::from_secs(61));
    assert_eq!(subscriber.next().await.unwrap(), None);
    assert_eq!((org.deliveries(ORDERS), org.open_streams(ORDERS)), (140, 0));
}

#[tokio::test]
async fn a_keepalive_position_outlives_the_event_before_it() {
    let org = Simulator::start();
    org.configure(|settings| settings.keepalive = DAY);
    org.generate(ORDERS, 1);
    let mut subscriber = Subscriber::open(&org, ORDERS, None, 100).await.unwrap();
    let old = subscriber.response().await.latest_replay_id;
    org.advance(2 * DAY);
    let fresh = subscriber.response().await.latest_replay_id;
    org.advance(2 * DAY);
    let id = org.publish(ORDERS, json!({}));

    let refused = Subscriber::open(&org, ORDERS, Some(&old), 1).await.unwrap_err();
    assert_eq!(
        (refused.code(), error_code(&refused)),
        (Code::InvalidArgument, "subscription.fetch.replayid.corrupted")
    );
    let resumed = Subscriber::open(&org, ORDERS, Some(&fresh), 9).await.unwrap().response().await;
    assert_eq!(resumed.events[0].event.as_ref().unwrap().id, id);
    assert_eq!(org.event_ids(ORDERS), [id]);
}

#[tokio::test]
async fn a_reset_rejects_old_replay_ids_and_issues_lower_ones() {
    let org = Simulator::start();
    org.generate(ORDERS, 1);
    let old = retained(&org, ORDERS).await.remove(0).replay_id;
    org.reset_replay_ids();
    org.generate(ORDERS, 1);
    let events = retained(&org, ORDERS).await;
    assert!(events.len() == 1 && events[0].replay_id < old);
    assert!(Subscriber::open(&org, ORDERS, Some(&old), 1).await.is_err());
}

#[tokio::test]
async fn a_spent_allocation_disconnects_until_the_day_has_rolled() {
    let org = Simulator::start();
    org.configure(|settings| settings.delivery_allocation = 3);
    org.generate(ORDERS, 5);
    let mut subscriber = Subscriber::open(&org, ORDERS, None, 100).await.unwrap();
    let allowed = subscriber.response().await;
    assert_eq!(allowed.events.len(), 3);
    assert_eq!(error_code(&subscriber.next().await.unwrap_err()), "subscription.limit.exceeded");

    org.advance(DAY + Duration::from_secs(2));
    let mut resumed = Subscriber::open(&org, ORDERS, Some(&allowed.latest_replay_id), 100).await.unwrap();
    assert_eq!(resumed.response().await.events.len(), 2);
}

#[tokio::test]
async fn bad_subscriptions_get_salesforces_codes_and_the_simulated_date() {
    let org = Simulator::start();
    org.set_access("Contact", false);
    org.advance(800 * DAY);
    org.fail_grpc(Call::Subscribe, 1, "org.migrated");
    for (topic, credit, status, code) in [
        (ORDERS, 1, Code::Unavailable, "service.org.migrated"),
        (ORDERS, 0, Code::InvalidArgument, "subscription.fetch.requested.events.invalid"),
        ("/event/Nothing__e", 1, Code::NotFound, "topic.not.found"),
        ("no-slash", 1, Code::PermissionDenied, "topic.meta.permission"),
        ("/data/ContactChangeEvent", 1, Code::PermissionDenied, "subscription.topic.cannot.subscribe"),
    ] {
        let error = Subscriber::open(&org, topic, None, credit).await.unwrap_err();
        assert_eq!((error.code(), error_code(&error)), (status, code));
        let date =
            httpdate::parse_http_date(error.metadata().get("date").unwrap().to_str().unwrap()).unwrap();
        assert!(date > std::time::SystemTime::now() + 799 * DAY);
    }
}

#[tokio::test]
async fn open_streams_can_be_ended_broken_and_cut() {
    let org = Simulator::start();
    org.configure(|settings| (settings.late_headers, settings.keepalive) = (false, DAY));
    let open = async || Subscriber::open(&org, ORDERS, None, 1).await.unwrap();

    let mut ended = open().await;
    org.interrupt(Some(ORDERS), Interrupt::End);
    assert_eq!(ended.next().await.unwrap(), None);

    let mut broken = open().await;
    org.break_streams("subscription.internal.error");
    assert_eq!(broken.next().await.unwrap_err().code(), Code::Internal);

    let mut cut = open().await;
    org.drop_connections();
    assert!(cut.next().await.unwrap_err().metadata().get("error-code").is_none());
}

#[tokio::test]
async fn stalled_streams_and_frozen_connections_get_nothing_while_new_ones_work() {
    let org = Simulator::start();
    org.configure(|settings| (settings.late_headers, settings.keepalive) = (false, DAY));
    let frozen = Subscriber::open(&org, ORDERS, None, 1).await.unwrap();
    org.freeze_connections();
    let stalled = Subscriber::open(&org, ORDERS, None, 1).await.unwrap();
    org.interrupt(None, Interrupt::Stall);
    org.generate(ORDERS, 1);

    assert_eq!(retained(&org, ORDERS).await.len(), 1);
    assert_eq!(org.deliveries(ORDERS), 1);
    for mut subscriber in [frozen, stalled] {
        assert!(tokio::time::timeout(Duration::from_millis(100), subscriber.next()).await.is_err());
    }
}

#[tokio::test]
async fn publish_answers_for_each_event_within_the_hourly_limit() {
    let org = Simulator::start();
    org.configure(|settings| settings.hourly_publish_limit = 1);
    org.publish(ORDERS, json!({"Order_Number__c": "ORD-1", "Due__c": "2026-03-04", "Amount__c": 1.5}));
    let sample = retained(&org, ORDERS).await.remove(0).event.unwrap();
    let events = ["first", "second"].map(|id| ProducerEvent { id: id.to_owned(), ..sample.clone() }).into();

    let request = signed(&org, PublishRequest { topic_name: ORDERS.to_owned(), events });
    let results = grpc(&org).await.publish(request).await.unwrap().into_inner().results;
    assert_eq!((results[0].replay_id.len(), &results[0].error), (10, &None));
    assert!(results[1].error.as_ref().unwrap().msg.contains("LIMIT_EXCEEDED"));
    let stored = org.events(ORDERS).remove(1);
    assert_eq!([&stored["EventUuid"], &stored["Due__c"]], ["first", "2026-03-04"]);
}

#[tokio::test]
async fn tls_is_trusted_through_the_simulators_authority() {
    let org = Simulator::start_tls();
    let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(org.ca_pem()));
    let endpoint = Channel::from_shared(org.pubsub_url().to_owned()).unwrap().tls_config(tls).unwrap();
    let mut client = PubSubClient::new(endpoint.connect().await.unwrap());
    let topic = client.get_topic(signed(&org, TopicRequest { topic_name: ORDERS.to_owned() })).await.unwrap();
    assert_eq!(topic.get_ref().schema_id, org.schema_id("Order__e"));
}
