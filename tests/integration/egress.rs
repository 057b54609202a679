//! `HTTPS_PROXY` and `SSL_CERT_FILE`, on the way to destinations.

use serde_json::{Value, json};
use sfrelay::simulator::Simulator;

use crate::support::{
    bus::Bus,
    partner::{Partner, SECRET},
    proxy::Proxy,
    relay::{Relay, config},
    tls::Authority,
};

#[test]
fn webhooks_and_eventbridge_heed_a_private_ca_and_a_proxy() {
    let (org, authority, proxy) = (Simulator::start(), Authority::generate(), Proxy::start());
    let partner = Partner::start_with(Some(authority.acceptor(false)));
    let bus = Bus::start_with("sales", Some(authority.acceptor(false)));
    let eventbridge: Value = serde_saphyr::from_str(&bus.settings("sales")).unwrap();
    let destinations = json!({
        "aws": {"eventbridge": eventbridge},
        "partner": {"webhook": {"url": partner.url(), "secret": SECRET}, "topics": ["Order__e"]},
    });
    let mut relay = Relay::streaming(config(&org, json!(["Order__e"]), destinations));
    relay.wait_for_destination("aws", |line| line["problem"]["code"] == "eventbridge.tls");
    relay.wait_for_destination("partner", |line| line["problem"]["code"] == "webhook.tls");

    relay.write("ca.pem", &authority.pem());
    let origins = [bus.url(), partner.url().trim_end_matches("/hook")];
    relay.env = vec![("SSL_CERT_FILE".into(), "ca.pem".into()), ("HTTPS_PROXY".into(), proxy.url.clone())];
    // Loopback goes to the proxy only when that is asked for.
    for (round, no_proxy, is_tunnelled) in [(1, "", false), (2, "<-loopback>", true)] {
        relay.env.push(("NO_PROXY".into(), no_proxy.into()));
        relay.stop();
        relay.restart();
        org.generate("Order__e", 1);
        relay.wait_for_delivered("aws", round);
        relay.wait_for_delivered("partner", round);
        assert_eq!(origins.map(|origin| proxy.has_tunnelled_to(origin)), [is_tunnelled; 2]);
    }
}

#[test]
fn a_proxy_that_cannot_be_read_is_refused_and_not_passed_over() {
    let org = Simulator::start();
    let mut relay = Relay::new(config(&org, json!(["Order__e"]), json!({"screen": {"stdout": {}}})));
    relay.env = vec![("https_proxy".into(), "htp://me:hunter2@localhost".into())];
    for command in ["run", "check"] {
        let output = relay.cli(&[command]);
        assert!(output.code != 0 && output.stderr.contains("HTTPS_PROXY is not the URL"), "{output:?}");
        assert!(!output.stderr.contains("hunter2"));
    }
}
