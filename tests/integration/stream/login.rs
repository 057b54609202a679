//! The three logins, TLS, a proxy, and several orgs.

use sfrelay::simulator::{CLIENT_ID, CLIENT_SECRET, Call, ORG_ID, USERNAME};

use super::*;
use crate::support::{proxy::Proxy, relay::org_settings, until};

const OTHER_ORG_ID: &str = "00DSm0000000002MAA";

fn with_auth(org: &Simulator, auth: Value) -> Value {
    let mut config = config(org, json!([ORDERS]), screen());
    config["orgs"]["prod"]["auth"] = auth;
    config
}

fn force_a_login(org: &Simulator, relay: &Relay) {
    let logins = org.calls(Call::Login);
    org.revoke_access_tokens();
    org.break_streams("service.auth.error");
    assert_all_orders_arrive(org, relay);
    assert!(org.calls(Call::Login) > logins);
}

#[test]
fn three_topics_share_one_login_through_a_revocation_and_an_outage() {
    let org = Simulator::start();
    let relay = printing(&org, json!([ORDERS, DELIVERIES, ACCOUNTS]));
    org.fail_http(Call::Login, 1, 503, json!("<html>Down</html>"));
    org.revoke_access_tokens();
    org.break_streams("service.unavailable");
    for name in ["Order__e", "Delivery_Status__e", "Account"] {
        org.generate(name, 10);
    }
    assert_eq!(relay.wait_for_events(30).len(), 30);
    assert_eq!(org.calls(Call::Login), 3);
    assert!(relay.notices("loss").is_empty());
}

#[test]
fn a_wrong_secret_blocks_until_its_file_is_replaced() {
    let org = Simulator::start();
    let auth = json!({"client_credentials": {"client_id": CLIENT_ID, "client_secret": {"file": "secret"}}});
    let mut relay = Relay::new(with_auth(&org, auth));
    relay.write("secret", "mistaken-secret");
    relay.restart();
    let line = wait_for_problem(&relay, ORDERS, "salesforce.login.denied");
    assert_eq!(line["state"], "blocked");
    assert_says(&line["problem"]["remedy"], "consumer secret");

    relay.write("secret", &format!("{CLIENT_SECRET}\r\n"));
    relay.wait_for_streams();
    assert_all_orders_arrive(&org, &relay);
    assert!(!relay.logs().contains("mistaken-secret") && !relay.logs().contains(CLIENT_SECRET));
}

#[test]
fn a_login_that_hangs_holds_up_neither_a_reload_nor_a_stop() {
    let (org, mute) = (Simulator::start(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let mut config = config(&org, json!([ORDERS]), screen());
    config["orgs"]["prod"]["url"] = json!(format!("http://{}", mute.local_addr().unwrap()));
    let mut relay = Relay::start(config);
    let _unanswered = mute.accept().unwrap();
    relay.config["orgs"]["prod"]["topics"] = json!([ORDERS, DELIVERIES]);
    relay.reload();
    assert!(relay.stop().success());
    let logs = relay.logs();
    assert!(!logs.contains("login.unreachable") && !logs.contains("at the deadline"), "{logs}");
}

#[test]
fn a_jwt_key_is_rotated_without_disturbing_the_stream() {
    let org = Simulator::start();
    let auth = || json!({"jwt": {"client_id": CLIENT_ID, "username": USERNAME, "private_key": org.jwt_private_key()}});
    let mut relay = Relay::streaming(with_auth(&org, auth()));
    relay.config["orgs"]["prod"]["auth"] = auth();
    relay.reload();
    assert_all_orders_arrive(&org, &relay);
    assert_eq!(org.calls(Call::Subscribe), 1);
    force_a_login(&org, &relay);
}

#[test]
fn a_rotated_refresh_token_survives_kills_forgetting_and_renaming() {
    let org = Simulator::start();
    org.configure(|settings| settings.rotate_refresh_tokens = true);
    let mut relay = Relay::streaming(with_auth(&org, json!({"sfdx_url": org.sfdx_url()})));
    force_a_login(&org, &relay);
    relay.restart();
    relay.wait_for_streams();
    relay.ask(&["forget", "--org", "prod"]);
    relay.wait_for_streams();
    relay.config["orgs"] = json!({"renamed": relay.config["orgs"]["prod"]});
    relay.restart();
    relay.wait_for_streams();
    assert_eq!(org.calls(Call::Login), 5);
}

#[test]
fn a_new_sfdx_url_supersedes_the_stored_token() {
    let org = Simulator::start();
    org.configure(|settings| settings.rotate_refresh_tokens = true);
    let mut relay = Relay::streaming(with_auth(&org, json!({"sfdx_url": org.sfdx_url()})));
    org.revoke_refresh_tokens();
    relay.restart();
    assert_says(
        &wait_for_problem(&relay, ORDERS, "salesforce.login.denied")["problem"]["remedy"],
        "new sfdx_url",
    );
    relay.config["orgs"]["prod"]["auth"] = json!({"sfdx_url": org.sfdx_url()});
    relay.reload();
    assert_all_orders_arrive(&org, &relay);
}

#[test]
fn an_access_token_in_jwt_format_is_named_as_the_cause() {
    let org = Simulator::start();
    org.configure(|settings| settings.jwt_access_tokens = true);
    let relay = Relay::start(config(&org, json!([ORDERS]), screen()));
    assert_eq!(wait_for_problem(&relay, ORDERS, "salesforce.jwt_access_token")["state"], "blocked");
    org.configure(|settings| settings.jwt_access_tokens = false);
    relay.wait_for_streams();
}

#[test]
fn where_jwt_format_works_an_expired_token_is_only_renewed() {
    let org = Simulator::start();
    org.configure(|settings| (settings.jwt_access_tokens, settings.pubsub_takes_jwt) = (true, true));
    let relay = printing(&org, json!([ORDERS]));
    force_a_login(&org, &relay);
    let logs = relay.logs();
    assert!(logs.contains("salesforce.unauthenticated") && !logs.contains("jwt_access_token"), "{logs}");
}

#[test]
fn a_private_ca_and_a_proxy_carry_the_login_and_the_stream() {
    let (org, proxy) = (Simulator::start_tls(), Proxy::start());
    let mut relay = Relay::start(config(&org, json!([ORDERS]), screen()));
    assert_says(
        &wait_for_problem(&relay, ORDERS, "salesforce.login.unreachable")["problem"]["message"],
        "certificate",
    );

    relay.write("ca.pem", org.ca_pem());
    relay.env.push(("SSL_CERT_FILE".to_owned(), "ca.pem".to_owned()));
    relay.restart();
    relay.wait_for_streams();
    assert_all_orders_arrive(&org, &relay);

    relay.env.push(("HTTPS_PROXY".to_owned(), proxy.url.clone()));
    relay.env.push(("NO_PROXY".to_owned(), "<-loopback>".to_owned()));
    stop_and_restart(&mut relay);
    assert_all_orders_arrive(&org, &relay);
    assert!(proxy.has_tunnelled_to(org.url()) && proxy.has_tunnelled_to(org.pubsub_url()));
}

#[test]
fn a_pubsub_api_with_an_untrusted_certificate_gets_no_token() {
    let (org, impostor) = (Simulator::start_tls(), Simulator::start_tls());
    let mut config = config(&org, json!([ORDERS]), screen());
    config["orgs"]["prod"]["pubsub_url"] = json!(impostor.pubsub_url());
    let mut relay = Relay::new(config);
    relay.write("ca.pem", org.ca_pem());
    relay.env.push(("SSL_CERT_FILE".to_owned(), "ca.pem".to_owned()));
    relay.restart();
    assert_says(
        &wait_for_problem(&relay, ORDERS, "salesforce.disconnected")["problem"]["message"],
        "certificate",
    );
    assert_eq!(impostor.calls(Call::GetTopic), 0);
}

#[test]
fn a_changed_org_id_blocks_that_org_alone_until_it_is_forgotten() {
    let (prod, uat) = (Simulator::start(), Simulator::start());
    uat.configure(|settings| settings.org_id = OTHER_ORG_ID.to_owned());
    let mut config = config(&prod, json!([ORDERS]), screen());
    config["orgs"]["uat"] = org_settings(&uat, json!([DELIVERIES]));
    let mut relay = Relay::streaming(config);

    let refreshed = "00DSm0000000003MAA";
    uat.configure(|settings| settings.org_id = refreshed.to_owned());
    stop_and_restart(&mut relay);
    let line = wait_for_problem(&relay, DELIVERIES, "salesforce.org_changed");
    assert_says(&line["problem"]["remedy"], "sfrelay forget --org uat");
    assert_eq!((&line["state"], uat.calls(Call::Subscribe)), (&json!("blocked"), 1));
    assert_all_orders_arrive(&prod, &relay);

    relay.ask(&["forget", "--org", "uat"]);
    relay.wait_for_streams();
    uat.publish(DELIVERIES, json!({}));
    let sources = [format!("/salesforce/{ORG_ID}{ORDERS}"), format!("/salesforce/{refreshed}{DELIVERIES}")];
    assert_eq!(texts(&relay.wait_for_events(2), "/source"), sources);
    until("the new org's start is announced", || (relay.notices("started").len() == 3).then_some(()));
    assert_eq!(prod.calls(Call::Subscribe), 2);
}
