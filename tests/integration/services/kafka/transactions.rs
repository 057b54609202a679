use super::Topics;
use crate::support::adapter::{order, orders, summary};

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_new_writer_finds_the_checkpoint_and_fences_the_old() {
    let (topics, events) = (Topics::new(), orders(4));
    let [old, new] = [(); 2].map(|()| topics.adapter(&topics.exactly_once("a")));
    let (old, new) = (old.transactional().unwrap(), new.transactional().unwrap());
    assert_eq!(old.recover().await, Ok(None));
    assert_eq!(summary(&old.commit(&events[..2], b"2").await), ["delivered"; 2]);
    assert_eq!(new.recover().await, Ok(Some(b"2".to_vec())));
    assert_eq!(summary(&old.commit(&events[2..], b"4").await), ["retry kafka.fenced"; 2]);
    assert_eq!(summary(&old.commit(&events[2..], b"4").await), ["retry kafka.restarted"; 2]);
    assert_eq!(summary(&new.commit(&events[2..], b"4").await), ["delivered"; 2]);
    assert_eq!(topics.ids("Order__e"), ["e0", "e1", "e2", "e3"]);
    assert_eq!(topics.cleanup_policy("checkpoints").await, "compact");
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_rejection_aborts_the_whole_transaction() {
    let topics = Topics::new();
    let kafka = topics.adapter(&topics.exactly_once("a"));
    let kafka = kafka.transactional().unwrap();
    kafka.recover().await.unwrap();
    let outcomes = kafka.commit(&[order(0, 0), order(1, 1_500_000), order(2, 0)], b"3").await;
    assert_eq!(summary(&outcomes), ["unsent", "rejected kafka.too_large", "unsent"]);
    assert_eq!(topics.ids("Order__e"), [""; 0]);
    let outcomes = kafka.commit(&[order(0, 0), order(2, 0)], b"3").await;
    assert_eq!(summary(&outcomes), ["delivered"; 2], "{outcomes:?}");
    assert_eq!(topics.ids("Order__e"), ["e0", "e2"]);
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_checkpoint_is_found_behind_many_of_another_destinations() {
    let (topics, events) = (Topics::new(), orders(1));
    for (writer, commits) in [("quiet", 2), ("busy", 150)] {
        let kafka = topics.adapter(&topics.exactly_once(writer));
        let kafka = kafka.transactional().unwrap();
        assert_eq!(kafka.recover().await, Ok(None));
        for number in 1..=commits {
            assert_eq!(summary(&kafka.commit(&events, &[number]).await), ["delivered"]);
        }
    }
    let quiet = topics.adapter(&topics.exactly_once("quiet"));
    assert_eq!(quiet.transactional().unwrap().recover().await, Ok(Some(vec![2])));
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_checkpoint_topic_that_expires_is_refused() {
    let topics = Topics::new();
    topics.create("checkpoints", ("cleanup.policy", "delete")).await;
    let refusal =
        topics.adapter(&topics.exactly_once("a")).transactional().unwrap().recover().await.unwrap_err();
    assert_eq!(summary(&[refusal]), ["blocked kafka.checkpoint_topic"]);
}
