//! The real binary against LocalStack's EventBridge, read back through an SQS target.

use std::{collections::HashSet, env};

use serde_json::{Value, json};
use sfrelay::simulator::Simulator;

use crate::support::{
    http,
    relay::{Relay, config, is_notice},
    until,
};

const ORDERS: &str = "/event/Order__e";

fn endpoint() -> String {
    env::var("SFRELAY_TEST_AWS").expect("SFRELAY_TEST_AWS")
}

/// LocalStack reads the service and the region from the signature's scope, and checks no more of it.
fn aws(target: &str, body: Value) -> Value {
    let (service, version) = if target.starts_with("AmazonSQS") { ("sqs", "1.0") } else { ("events", "1.1") };
    let content_type = format!("application/x-amz-json-{version}");
    let signature = format!(
        "AWS4-HMAC-SHA256 Credential=test/20270101/us-east-1/{service}/aws4_request, SignedHeaders=host, Signature=0"
    );
    let headers = [("x-amz-target", target), ("content-type", &content_type), ("authorization", &signature)];
    let (status, reply) = http::post(&endpoint(), &headers, &body);
    assert_eq!(status, 200, "{target}: {reply}");
    serde_json::from_str(&reply).unwrap_or_default()
}

/// Creates a bus whose events all go to a queue, and returns the queue's URL.
fn create_bus(name: &str) -> Value {
    aws("AWSEvents.CreateEventBus", json!({"Name": name}));
    let queue = aws("AmazonSQS.CreateQueue", json!({"QueueName": name}))["QueueUrl"].take();
    let pattern = json!({"source": [{"prefix": "/salesforce/"}]}).to_string();
    aws("AWSEvents.PutRule", json!({"Name": "all", "EventBusName": name, "EventPattern": pattern}));
    let targets = json!([{"Id": "queue", "Arn": format!("arn:aws:sqs:us-east-1:000000000000:{name}")}]);
    aws("AWSEvents.PutTargets", json!({"Rule": "all", "EventBusName": name, "Targets": targets}));
    queue
}

/// The IDs of the first `count` distinct events, each checked against its envelope.
fn receive(queue: &Value, count: usize) -> HashSet<String> {
    let mut ids = HashSet::new();
    until("the queue has them all", || {
        let request = json!({"QueueUrl": queue, "MaxNumberOfMessages": 10, "VisibilityTimeout": 3600});
        while let Some(messages) = aws("AmazonSQS.ReceiveMessage", request.clone())["Messages"]
            .as_array()
            .filter(|all| !all.is_empty())
        {
            for message in messages {
                let envelope: Value = serde_json::from_str(message["Body"].as_str().unwrap()).unwrap();
                let event = &envelope["detail"];
                serde_json::from_value::<cloudevents::Event>(event.clone()).unwrap();
                assert_eq!(
                    (&envelope["detail-type"], &envelope["source"]),
                    (&event["type"], &event["source"])
                );
                assert_eq!(envelope["time"].as_str().unwrap()[..19], event["time"].as_str().unwrap()[..19]);
                ids.extend((!is_notice(event)).then(|| event["id"].as_str().unwrap().to_owned()));
            }
        }
        (ids.len() >= count).then_some(())
    });
    ids
}

fn unique_name() -> String {
    format!("t{}", uuid::Uuid::new_v4().simple())
}

fn relay(org: &Simulator, mut eventbridge: Value) -> Relay {
    eventbridge["endpoint_url"] = endpoint().into();
    eventbridge["allow_http"] = true.into();
    Relay::streaming(config(org, json!([ORDERS]), json!({"aws": {"eventbridge": eventbridge}})))
}

#[test]
#[ignore = "needs LocalStack"]
fn a_thousand_events_are_read_back_from_an_sqs_target() {
    let (org, bus) = (Simulator::start(), unique_name());
    let queue = create_bus(&bus);
    let relay = relay(&org, json!({"bus": bus}));
    org.generate(ORDERS, 1000);
    relay.wait_for_delivered("aws", 1000);
    assert_eq!(receive(&queue, 1000), org.event_ids(ORDERS).into_iter().collect());
}

#[test]
#[ignore = "needs LocalStack"]
fn a_missing_bus_blocks_until_it_is_created_and_loses_nothing() {
    let (org, bus) = (Simulator::start(), unique_name());
    let relay = relay(&org, json!({"bus": bus}));
    let id = org.publish(ORDERS, json!({}));
    let line = relay.wait_for_destination("aws", |line| line["state"] == "blocked");
    assert_eq!((&line["problem"]["code"], &line["delivered"]), (&json!("eventbridge.no_bus"), &json!(0)));
    // Paused, or it would deliver before the bus has its rule.
    relay.ask(&["pause", "aws"]);
    let queue = create_bus(&bus);
    relay.ask(&["resume", "aws"]);
    assert_eq!(receive(&queue, 1), [id].into());
}

#[test]
#[ignore = "needs LocalStack"]
fn an_assumed_role_acts_in_its_own_account() {
    let (org, bus) = (Simulator::start(), unique_name());
    let queue = create_bus(&bus);
    let role = |account| json!({"bus": bus, "role_arn": format!("arn:aws:iam::{account}:role/relay"), "external_id": "acme"});
    let (_ours, theirs) = (relay(&org, role("000000000000")), relay(&org, role("111111111111")));
    let id = org.publish(ORDERS, json!({}));
    assert_eq!(receive(&queue, 1), [id].into());
    theirs.wait_for_destination("aws", |line| line["problem"]["code"] == "eventbridge.no_bus");
}
