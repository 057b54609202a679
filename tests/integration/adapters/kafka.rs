//! Faults that only librdkafka's mock cluster can script.

use rdkafka::types::{RDKafkaApiKey::Produce, RDKafkaRespErr};
use serde_json::Value;

use super::rigs::{KafkaRig, Rig};
use crate::support::{
    adapter::{adapter, orders, summary, try_one},
    port::DeadPort,
};

#[tokio::test]
async fn a_producer_that_fails_fatally_is_rebuilt_and_goes_on_in_order() {
    let (rig, events) = (KafkaRig::start(), orders(9));
    let kafka = rig.adapter();
    assert_eq!(summary(&kafka.send(&events[..3]).await), ["delivered"; 3]);
    rig.0.request_errors(Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER]);
    assert_eq!(summary(&kafka.send(&events[3..]).await), ["retry kafka.restarted"; 6]);
    assert_eq!(summary(&kafka.send(&events[3..]).await), ["delivered"; 6]);
    let steps: Vec<_> = rig.landed().iter().map(|event| event["data"]["Step__c"].clone()).collect();
    assert_eq!(steps, (0..9).map(Value::from).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_denied_or_validated_topic_blocks() {
    for (error, expected) in [
        (RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, "blocked kafka.denied"),
        (RDKafkaRespErr::RD_KAFKA_RESP_ERR_INVALID_RECORD, "blocked kafka.refused"),
    ] {
        let rig = KafkaRig::start();
        let kafka = rig.adapter();
        rig.0.request_errors(Produce, &[error]);
        assert_eq!(try_one(&kafka).await, expected);
        assert_eq!(try_one(&kafka).await, "delivered");
    }
}

#[tokio::test]
async fn a_missing_key_file_blocks_with_its_cause() {
    let properties = "{security.protocol: ssl, ssl.ca.location: /no/such/ca.pem}";
    let broker = DeadPort::reserve();
    let kafka = adapter("kafka", &format!("{{brokers: '{}', properties: {properties}}}", broker.address));
    assert_eq!(try_one(&kafka).await, "blocked kafka.settings");
    assert!(kafka.check().await.unwrap_err().message.contains("ssl.ca.location"));
}
