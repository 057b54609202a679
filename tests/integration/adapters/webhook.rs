use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use parking_lot::Mutex;
use serde_json::json;
use sfrelay::{
    destination::{Destination, Outcome},
    event::Event,
};

use crate::support::{
    adapter::{adapter, order, orders, summary, try_one},
    partner::{Partner, Reply, SECRET},
    port::DeadPort,
    server::Server,
    tls::Authority,
};

fn webhook(url: &str, more: &str) -> Arc<dyn Destination> {
    adapter("webhook", &format!("{{url: '{url}', secret: {SECRET}, {more}}}"))
}

#[tokio::test]
async fn each_status_has_its_meaning() {
    let (partner, elsewhere) = (Partner::start(), Partner::start());
    let webhook = webhook(partner.url(), "");
    for (statuses, expected) in [
        (&[200, 202, 204][..], "delivered"),
        (&[301, 302, 307, 308], "blocked webhook.redirected"),
        (&[401, 403], "blocked webhook.unauthorized"),
        (&[404, 405], "blocked webhook.not_found"),
        (&[410], "blocked webhook.gone"),
        (&[415], "blocked webhook.unsupported"),
        (&[413], "rejected webhook.too_large"),
        (&[429], "retry webhook.throttled"),
        (&[408, 502, 503, 504, 522], "retry webhook.unavailable"),
        (&[400, 409, 422, 500], "failed webhook.failed"),
    ] {
        for &status in statuses {
            let reply = Reply::status(status).header("location", elsewhere.url());
            partner.answer(move |_| reply.clone());
            assert_eq!(try_one(&webhook).await, expected, "for {status}");
        }
    }
    assert!(elsewhere.attempts().is_empty());
}

#[tokio::test]
async fn retry_after_is_read_as_seconds_or_a_date_within_a_limit() {
    let partner = Partner::start();
    let in_ten_minutes = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(659));
    for (header, minutes) in
        [("120", Some(2)), (&in_ten_minutes, Some(10)), ("99999999", Some(60)), ("soon", None), ("-1", None)]
    {
        let reply = Reply::status(429).header("retry-after", header);
        partner.answer(move |_| reply.clone());
        let outcomes = webhook(partner.url(), "").send(&orders(1)).await;
        let Outcome::Retry { after, .. } = outcomes[0] else { panic!("{outcomes:?}") };
        assert_eq!(after.map(|after| after.as_secs() / 60), minutes, "for {header}");
    }
}

#[tokio::test]
async fn a_reply_is_kept_only_up_to_a_limit_and_out_of_the_fault() {
    let partner = Partner::start();
    partner.answer(|_| Reply::status(500).body("private ".repeat(1 << 20)));
    let outcomes = webhook(partner.url(), "").send(&orders(1)).await;
    let Outcome::Failed { cause, reply: Some(reply) } = &outcomes[0] else { panic!("{outcomes:?}") };
    assert!(reply.starts_with("HTTP 500 Internal Server Error: private") && reply.len() < 4200);
    assert!(!cause.to_string().contains("private"));
}

#[tokio::test]
async fn faults_name_the_host_but_not_the_rest_of_the_url() {
    let partner = Partner::start();
    partner.answer(|_| Reply::hang());
    let nobody = DeadPort::reserve();
    for (url, timeout, expected) in [
        (partner.url(), "timeout: 1s", "failed webhook.timeout"),
        (&nobody.url, "timeout: 1m", "retry webhook.unreachable"),
    ] {
        let url = format!("{}/hunter2?key=hunter2", url.replace("//", "//user:hunter2@"));
        let outcomes = webhook(&url, timeout).send(&orders(1)).await;
        assert_eq!(summary(&outcomes), [expected]);
        let text = format!("{outcomes:?}");
        assert!(text.contains("http://127.0.0.1:") && !text.contains("hunter2"), "{text}");
    }
}

#[tokio::test]
async fn a_partner_with_either_secret_can_verify_during_a_rotation() {
    const NEW: &str = "whsec_bmV3IG5ldyBuZXcgbmV3IG5ldyBuZXcgbmV3IG5ldyA=";
    let partner = Partner::start();
    let both = adapter("webhook", &format!("{{url: '{}', secret: [{NEW}, {SECRET}]}}", partner.url()));
    assert_eq!(try_one(&both).await, "delivered");
    partner.trust(NEW);
    assert_eq!(try_one(&both).await, "delivered");
    assert_eq!(try_one(&webhook(partner.url(), "")).await, "blocked webhook.unauthorized");
    assert_eq!(partner.accepted().len(), 2);
}

#[tokio::test]
async fn a_request_has_its_headers_and_a_steady_id_whatever_the_events() {
    let partner = Partner::start();
    let odd = Arc::new(Event { id: "a.b\r\nX-Évil: 1".to_owned(), ..(*order(1, 0)).clone() });
    webhook(partner.url(), "headers: {X-Api-Key: hunter2}").send(&[order(0, 0), odd.clone(), odd]).await;
    let [plain, odd, again] = &partner.attempts()[..] else { panic!("not three requests") };
    assert_eq!(plain.headers["webhook-id"], "e0");
    assert_eq!(plain.headers["x-api-key"], "hunter2");
    assert_eq!(plain.headers["content-type"], "application/cloudevents+json");
    assert!(plain.headers["user-agent"].as_bytes().starts_with(b"sfrelay/"));
    assert_eq!(odd.headers["webhook-id"], again.headers["webhook-id"]);
    assert!(odd.headers["webhook-id"].as_bytes().iter().all(u8::is_ascii_hexdigit));
}

#[tokio::test]
async fn the_rate_limit_spans_concurrent_sends() {
    let (partner, events) = (Partner::start(), orders(6));
    let (webhook, started) = (webhook(partner.url(), "rate_limit: 600/m"), Instant::now());
    futures::future::join_all(events.chunks(1).map(|event| webhook.send(event))).await;
    assert!(partner.attempts()[5].at - started >= Duration::from_millis(490));
}

#[tokio::test]
async fn an_oauth_token_is_shared_and_replaced_once_revoked() {
    let (partner, forms) = (Partner::start(), Arc::new(Mutex::new(Vec::new())));
    let seen = forms.clone();
    // Like some real providers, it takes the secret only in the form.
    let provider = Server::start(None, move |request| {
        let form = String::from_utf8(request.body().to_vec()).unwrap();
        if !form.contains("client_secret=a%26b") {
            return Reply::status(401).body(json!({"error": "invalid_client"}));
        }
        seen.lock().push(form);
        Reply::ok().body(json!({"access_token": format!("t{}", seen.lock().len()), "expires_in": "3600"}))
    });
    let oauth = |secret| {
        let token_url = format!("http://{}/token", provider.address);
        format!(
            "oauth: {{token_url: '{token_url}', client_id: relay, client_secret: '{secret}', scope: [a, b]}}"
        )
    };
    let accept = |token: &'static str| {
        partner.answer(move |delivery| {
            Reply::status(if delivery.headers["authorization"] == token { 200 } else { 401 })
        });
    };
    let right = webhook(partner.url(), &oauth("a&b"));
    for token in ["Bearer t1", "Bearer t2"] {
        accept(token);
        assert_eq!(futures::future::join_all([(); 4].map(|()| try_one(&right))).await, ["delivered"; 4]);
    }
    assert_eq!(
        *forms.lock(),
        ["grant_type=client_credentials&scope=a+b&client_id=relay&client_secret=a%26b"; 2]
    );

    let wrong = webhook(partner.url(), &oauth("wrong"));
    assert_eq!(try_one(&wrong).await, "blocked oauth.refused");
    assert!(wrong.check().await.unwrap_err().message.contains("invalid_client"));
}

#[tokio::test]
async fn mutual_tls_with_a_private_ca_works_and_blocks_without_either() {
    let authority = Authority::generate();
    let (client, client_key) = authority.issue("relay");
    let ca = format!("ca: {:?}", authority.pem());
    let identity =
        format!("client_certificate: {:?}, client_key: {:?}", client.pem(), client_key.serialize_pem());
    let partner = Partner::start_with(Some(authority.acceptor(true)));
    assert_eq!(try_one(&webhook(partner.url(), &format!("{ca}, {identity}"))).await, "delivered");
    assert_eq!(try_one(&webhook(partner.url(), &identity)).await, "blocked webhook.tls");
    // TLS 1.3 refuses a client after the handshake, and the closing socket can overtake the reason.
    let anonymous = webhook(partner.url(), &ca);
    let told_why = async { while try_one(&anonymous).await != "blocked webhook.tls" {} };
    tokio::time::timeout(crate::support::PATIENCE, told_why).await.expect("the refusal is recognised");
    assert_eq!(partner.attempts().len(), 1);
}
