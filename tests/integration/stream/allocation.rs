//! The delivery allocation.

use std::time::Duration;

use sfrelay::simulator::Call;

use super::*;

fn wait_for_allocation(relay: &Relay, holds: impl Fn(&Value) -> bool) -> Value {
    relay.wait_for_status("the allocation", |status| holds(&status["allocation"][0]))["allocation"][0].clone()
}

#[test]
fn a_warning_comes_first_then_a_quiet_wait_then_the_rest() {
    let org = Simulator::start();
    org.configure(|settings| settings.delivery_allocation = 1_000);
    let names = ["a", "b", "c", "d", "e"];
    let destinations = Value::from_iter(names.map(|name| (name, json!({"stdout": {}}))));
    let relay = Relay::streaming(config(&org, json!([ORDERS]), destinations));

    org.generate("Order__e", 400);
    let early = wait_for_allocation(&relay, |line| line["ours"][ORDERS] == 400 && !line["problem"].is_null());
    assert_eq!(early["problem"]["code"], "allocation.low");
    assert_says(&early["problem"]["message"], "runs out at");
    assert_eq!((&early["limit"], &early["saved"]), (&json!(1_000), &json!(1_600)));

    org.generate("Order__e", 800);
    assert_eq!(wait_for_problem(&relay, ORDERS, "salesforce.allocation_spent")["state"], "retrying");
    wait_for_allocation(&relay, |line| line["problem"]["code"] == "allocation.spent");
    assert_eq!(relay.wait_for_delivered("a", 1_000)["delivered"], 1_000);
    assert_eq!(relay.logs().matches("salesforce.allocation_spent").count(), 1);

    org.advance(Duration::from_hours(25));
    for name in names {
        assert_eq!(relay.wait_for_delivered(name, 1_200)["delivered"], 1_200);
    }
    wait_for_allocation(&relay, |line| line["ours"][ORDERS].as_u64() < Some(210) && line["state"] == "ok");
}

#[test]
fn our_count_survives_a_kill_and_other_subscribers_raise_the_warning() {
    let org = Simulator::start();
    org.configure(|settings| settings.delivery_allocation = 25_000);
    let mut relay = printing(&org, json!([ORDERS, ACCOUNTS]));
    org.generate("Order__e", 30);
    org.generate("Account", 5);
    relay.wait_for_delivered("screen", 35);
    assert!(wait_for_allocation(&relay, |line| line["ours"][ACCOUNTS] == 5)["problem"].is_null());
    assert_eq!(org.calls(Call::Limits), 1);

    org.spend_deliveries(20_000);
    relay.restart();
    relay.wait_for_streams();
    let line = wait_for_allocation(&relay, |line| {
        line["ours"] == json!({ORDERS: org.deliveries(ORDERS), ACCOUNTS: org.deliveries(ACCOUNTS)})
            && !line["problem"].is_null()
    });
    assert!((20_035..20_040).contains(&line["used"].as_u64().unwrap()), "{line}");
    assert_eq!(line["problem"]["code"], "allocation.low");
}

#[test]
fn limits_that_cannot_be_read_are_reported_and_stop_nothing() {
    let org = Simulator::start();
    org.configure(|settings| settings.view_setup = false);
    let relay = printing(&org, json!([ORDERS]));
    assert_all_orders_arrive(&org, &relay);
    let line = wait_for_allocation(&relay, |line| line["ours"][ORDERS] == 1 && !line["problem"].is_null());
    assert_eq!((&line["problem"]["code"], &line["limit"]), (&json!("allocation.unknown"), &Value::Null));
    assert_says(&line["problem"]["remedy"], "View Setup");
}
