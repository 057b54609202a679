use std::{fs, path::Path, time::Duration};

use expect_test::{Expect, expect, expect_file};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

const ORG: &str = "
orgs:
  prod:
    url: https://acme.my.salesforce.com
    auth: {client_credentials: {client_id: id, client_secret: hunter2}}
    topics: [{name: /event/Order__e, key: Number__c}, /data/AccountChangeEvent]
";
const SIGNING_SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

fn parse(text: &str) -> Result<Config, Problems> {
    Config::parse(&text.replace("WHSEC", SIGNING_SECRET), Path::new("/etc/sfrelay"))
}

fn check(text: &str, problems: Expect) {
    problems.assert_eq(&parse(text).unwrap_err().to_string());
}

#[test]
fn a_crowd_of_webhooks_shares_its_connections_unless_told_otherwise() {
    let partner = |number: usize, more: &str| {
        format!("  p{number}: {{webhook: {{url: hooks.example, secret: WHSEC{more}}}, topics: Order__e}}\n")
    };
    let crowd: String = (1..1000).map(|number| partner(number, "")).collect();
    let config = parse(&format!("{ORG}destinations:\n{crowd}{}", partner(0, ", concurrency: 20"))).unwrap();
    let concurrency = |name: &str| match &config.destinations[name].adapter {
        Adapter::Webhook(webhook) => webhook.concurrency,
        _ => unreachable!(),
    };
    assert_eq!([concurrency("p1"), concurrency("p0")], [3, 20]);
}

#[test]
fn a_login_in_a_url_is_refused_beside_oauth() {
    let oauth = "{token_url: 'https://me:hunter2@id.example', client_id: id, client_secret: secret}";
    let webhook = format!("{{url: 'https://me:hunter2@hooks.example', secret: WHSEC, oauth: {oauth}}}");
    let text = format!("{ORG}destinations:\n  partner: {{webhook: {webhook}, topics: Order__e}}\n");
    let problems = parse(&text).unwrap_err().to_string();
    assert!(problems.matches("holds a login").count() == 2 && !problems.contains("hunter2"), "{problems}");
}

#[test]
fn what_is_left_out_has_its_default() {
    let destinations = "destinations:
      k: {kafka: {brokers: [b:1]}}
      w: {webhook: {url: hooks.example/x, secret: WHSEC}, topics: Order__e, receipts: true}";
    let spelled_out = format!(
        "{ORG}    pubsub_url: https://api.pubsub.salesforce.com:443
    silence_timeout: 330s
    resync: {{overlap: 15m, api_reserve: 20%}}
destinations:
  k:
    kafka: {{brokers: [b:1], topic: 'salesforce.{{name}}', mode: binary, exactly_once: false, records: changes}}
    start: head
    give_up_after: 15m
    when_full: wait
  w:
    webhook: {{url: 'https://hooks.example/x', secret: [WHSEC], timeout: 15s, concurrency: 8}}
    topics: [{{name: /event/Order__e}}]
    receipts: {{topic: /event/Sfrelay_Receipt__e}}
journal: {{path: ./data, retention: 14d, max_size: 10GiB}}
admin: {{listen: '127.0.0.1:8080'}}
telemetry: {{listen: '127.0.0.1:9464', log_format: text, audit_deliveries: false}}"
    );
    let config = parse(&format!("{ORG}{destinations}")).unwrap();
    assert_eq!(config, parse(&spelled_out).unwrap());
    assert_eq!(config.journal.path, Path::new("/etc/sfrelay/data"));
}

#[test]
fn takes_what_people_type() {
    let typed = "\u{feff}Orgs:  \r
  prod:\r
    URL: ' acme.my.salesforce.com/home/ '\r
    auth: {client_credentials: {client_id: id, client_secret: hunter2}}\r
    topics: [{name: Order__e, key: Number__c, start: LATEST}, Data/AccountChangeEvent/]\r
destinations:\r
  screen:\r
    stdout:\r
    give_up_after: 15M\r
admin: {listen: 'localhost:8080'}\r
journal: {max_size: 10 gib}\r\n";
    assert_eq!(
        parse(typed).unwrap(),
        parse(&format!("{ORG}destinations: {{screen: {{stdout: {{}}}}}}")).unwrap()
    );
}

#[test]
fn text_that_looks_like_a_number_or_a_flag_stays_as_typed() {
    for password in
        ["007", "1e5", "0x1F", "1_000", "no", "True", "1.50", "1e999", "123456789012345678901234567890"]
    {
        let config =
            parse(&format!("# é\n{ORG}admin: {{token: &t {password}}}\njournal: {{postgres: *t}}")).unwrap();
        assert_eq!(config.admin.token.unwrap().expose(), password);
        assert_eq!(config.journal.postgres.unwrap().expose(), password);
    }
}

#[test]
fn many_partners_can_share_an_anchor() {
    let first = "  p: &partner {webhook: {url: a.example, secret: WHSEC, timeout: 3s}, topics: [Order__e]}\n";
    let others: String = (0..2000).map(|n| format!("  p{n}: {{<<: *partner, owner: team {n}}}\n")).collect();
    let config = parse(&format!("{ORG}destinations:\n{first}{others}")).unwrap();
    let Adapter::Webhook(webhook) = &config.destinations["p1999"].adapter else { panic!("not a webhook") };
    assert_eq!(webhook.timeout, Duration::from_secs(3));
}

#[test]
fn every_faulty_value_is_reported_with_its_place() {
    check(
        "orgs:
  prod:
    url: http://acme.my.salesforce.com
    auth: {client_credentials: {client_id: id, client_secret:hunter2}}
    silence_timout: 5m
    topics:
      - /topic/Accounts
      - /event/AccountChangeEvent
      - Sales__chn
      - Invoice__c
      - {name: Order__e, keep_records: true, start: snapshot}
      - {name: LeadChangeEvent, key: Id, start: erliest}
  sand box:
    url: acme--qa.sandbox.lightning.force.com
    auth: {jwt: {client_id: id, username: {env: SFRELAY_UNSET}, private_key: missing.pem}}
    topics: []
destinations:
  a: {webhok: {}}
  b:
    kafka:
      brokers: ssl://b:9092
      topic: sf/{org}
      properties: {acks: 1, linger: 5, compression.type: hunter2}
    filter:
    fields: {exclude: 'A, B'}
  c:
    webhook: {url: ftp://a, secret: hunter2, timeout: 15, headers: {Webhook-Id: x}, rate_limit: fast}
    topics: []
    orgs: prod
journal: {path: d, postgres: '${PG}', max_size: 10}",
        expect![[r#"
            line 3: orgs.prod.url: http:// would send secrets and data in the clear. Use https://, or set `allow_http: true` beside it
            line 4: orgs.prod.auth.client_credentials.client_secret: is missing
            line 5: orgs.prod.silence_timout: unknown key. Did you mean `silence_timeout`?
            line 7: orgs.prod.topics[0]: `/topic/Accounts` is a PushTopic or generic channel, which the Pub/Sub API cannot carry. Use change events, such as /data/AccountChangeEvent, or a platform event
            line 8: orgs.prod.topics[1]: `/event/AccountChangeEvent` has the wrong prefix. Did you mean `/data/AccountChangeEvent`?
            line 9: orgs.prod.topics[2]: write /data/Sales__chn for a channel of changes, or /event/Sales__chn for one of platform events
            line 10: orgs.prod.topics[3]: `Invoice__c` is an object. Its changes are on /data/Invoice__ChangeEvent
            line 11: orgs.prod.topics[4].keep_records: is for change topics: an event topic has no records
            line 11: orgs.prod.topics[4].start: a platform event has no records for a snapshot. Use `earliest`
            line 12: orgs.prod.topics[5].start: `erliest` is not a choice here. Did you mean `earliest`?
            line 12: orgs.prod.topics[5].key: is for event topics: a change is keyed and identified by its record
            line 13: orgs.sand box: a name has up to 64 letters, digits, `-` and `_`
            line 14: orgs.sand box.url: that is the address for browsers. Use https://acme--qa.sandbox.my.salesforce.com
            line 15: orgs.sand box.auth.jwt.username: the environment variable SFRELAY_UNSET is not set
            line 15: orgs.sand box.auth.jwt.private_key: cannot read /etc/sfrelay/missing.pem: No such file or directory (os error 2)
            line 16: orgs.sand box.topics: needs at least one entry
            line 18: destinations.a: needs `kafka`, `eventbridge`, `webhook` or `stdout`
            line 18: destinations.a.webhok: unknown key. Did you mean `webhook`?
            line 19: destinations.b.orgs: is missing. With several orgs, name those that it takes, or put {org} in its topic
            line 21: destinations.b.kafka.brokers: must be host:port. TLS and logins are set under `properties`
            line 22: destinations.b.kafka.topic: a Kafka topic has up to 249 letters, digits, `.`, `_` and `-`, with {name} and {org} filled in
            line 23: destinations.b.kafka.properties.acks: could lose events that were counted as delivered. Remove it
            line 23: destinations.b.kafka.properties.linger: librdkafka refuses it: No such configuration property: "linger"
            line 23: destinations.b.kafka.properties.compression.type: librdkafka refuses it: Invalid value for configuration property "compression.codec"
            line 24: destinations.b.filter: has no value. Give it one, or remove it to set no limit
            line 25: destinations.b.fields.exclude: `A, B` is not a field's API name, such as Margin__c. List several as [A, B]
            line 27: destinations.c.webhook.url: must start with https://
            line 27: destinations.c.webhook.secret: must be whsec_ and the Base64 of 24 or more bytes. Make one with: echo whsec_$(openssl rand -base64 32)
            line 27: destinations.c.webhook.timeout: `15` is not a duration with a unit, such as 30s, 15m or 14d
            line 27: destinations.c.webhook.rate_limit: `fast` is not a rate such as 50/s or 600/m
            line 27: destinations.c.webhook.headers.Webhook-Id: is a header that the relay sets itself. Remove it
            line 28: destinations.c.topics: needs at least one entry
            line 30: journal.path: cannot be set beside `postgres`. Keep one of them
            line 30: journal.postgres: `${NAME}` is not expanded. Write {env: NAME}
            line 30: journal.max_size: `10` is too small. Give it a unit, as in 10GiB"#]],
    );
}

#[test]
fn settings_that_do_not_fit_together_are_reported() {
    check(
        &format!(
            "{ORG}  again:
    url: acme.my.salesforce.com/
    auth: {{sfdx_url: 'force://a::b@c'}}
    topics: [order__E, Sfrelay_Receipt__e, Other__e, other__e]
destinations:
  open: {{webhook: {{url: a.example, secret: WHSEC}}, portal_token: same}}
  table: {{kafka: {{brokers: b, records: whole}}, portal_token: same}}
  lost: {{stdout: , orgs: [prod, agian], topics: [Ordr__e], types: [Order__e]}}
  keyless: {{stdout: , topics: [{{name: Order__e, fields: {{include: [A]}}}}], start: snapshot}}
"
        ),
        expect![[r#"
            line 6: orgs.prod.topics[0]: `again` has the same URL and topic, so each event would be counted twice
            line 10: orgs.again.topics[1]: is where receipts are published. Subscribing to it would make a loop
            line 10: orgs.again.topics[3]: `/event/other__e` is listed twice
            line 12: destinations.open.topics: is missing. A webhook must name the topics that it takes
            line 12: destinations.open.orgs: is missing. With several orgs, a webhook must name those that it takes
            line 12: destinations.open.portal_token: lets partners reach the admin port, so `admin` needs `token` or `tokens`
            line 13: destinations.table.orgs: is missing. With several orgs, name those that it takes, or put {org} in its topic
            line 13: destinations.table.kafka.records: `whole` needs `keep_records: true` on /data/AccountChangeEvent in `prod`
            line 13: destinations.table.portal_token: is the same as destinations.open.portal_token. Each needs a token of its own
            line 14: destinations.lost.orgs[1]: there is no org `agian`. Did you mean `again`?
            line 14: destinations.lost.topics[0]: none of its orgs subscribes to `/event/Ordr__e`. Did you mean `/event/Order__e`?
            line 14: destinations.lost.types[0]: `Order__e` matches no type, such as com.salesforce.event.Order__e or com.salesforce.change.Account.*
            line 15: destinations.keyless.start: `snapshot` needs a change topic, and this destination takes none
            line 15: destinations.keyless.topics[0].fields: hides `Number__c`, but as the key of /event/Order__e in `prod` it is sent as `subject`. Show it, or choose another key"#]],
    );
    check(
        &format!("{ORG}admin: {{listen: ':8080'}}"),
        expect!["line 7: admin.listen: is beyond loopback, so `admin` needs `token` or `tokens`"],
    );
}

#[test]
fn a_place_has_an_index_only_where_the_file_has_a_list() {
    let destinations = "destinations:
      one: {webhook: {url: a.example, secret: short}, topics: {name: Order__e, fields: {exclude: a b}}, orgs: prd}
      two: {webhook: {url: a.example, secret: [short]}, topics: Order__e}
      none: {kafka: {brokers: ','}}";
    let problems = parse(&format!("{ORG}{destinations}")).unwrap_err().to_string();
    let places =
        problems.lines().map(|line| line.split(": ").nth(1).unwrap().trim_start_matches("destinations."));
    assert_eq!(
        places.collect::<Vec<_>>(),
        [
            "one.webhook.secret",
            "one.topics.fields.exclude",
            "one.orgs",
            "two.webhook.secret[0]",
            "none.kafka.brokers"
        ]
    );
}

#[test]
fn broken_yaml_is_reported_without_its_text() {
    check(
        "orgs:\n  a: {secret: hunter2\n  b: [",
        expect![
            "line 3: is not valid YAML: while parsing a flow mapping, did not find expected ',' or '}' at line 3, column 4"
        ],
    );
    check(
        "orgs:\n\ta: hunter2",
        expect![
            "line 2: is not valid YAML: tabs disallowed within this context (block indentation) at line 2, column 2"
        ],
    );
    check(
        "admin: {token: hunter2}\nadmin: {}",
        expect![
            "line 2: is not valid YAML: duplicate mapping key `admin` is not allowed here at line 2, column 1"
        ],
    );
    check(
        "orgs:\n  a:\u{a0}b\n  c: d",
        expect!["line 2: has a no-break space (U+00A0) where YAML needs an ordinary one"],
    );
    check("", expect!["orgs: is missing"]);
    check("hunter2", expect!["must hold settings, each written `key: value`"]);
    check(
        &"[".repeat(100_000),
        expect!["line 1: is not valid YAML: recursion limit exceeded at line 1, column 256"],
    );
}

#[test]
fn a_rotated_secret_file_makes_the_settings_unequal() {
    let folder = tempfile::tempdir().unwrap();
    let (file, secret) = (folder.path().join("sfrelay.yaml"), folder.path().join("token"));
    let org = ORG.replace("key: Number__c", "start: {since: 4d}");
    fs::write(&file, format!("{org}admin: {{token: {{file: token}}}}")).unwrap();
    fs::write(&secret, "\u{feff}first\r\n").unwrap();
    let first = Config::load(&file).unwrap();
    assert_eq!(first.admin.token.as_ref().unwrap().expose(), "first");
    assert_eq!(Config::load(&file).unwrap(), first);
    fs::write(&secret, "second\n").unwrap();
    assert_ne!(Config::load(&file).unwrap(), first);
}

#[test]
fn secrets_are_never_printed() {
    let destinations = "destinations:
      w:
        webhook: {url: 'https://u:hunter2@a.example/hunter2?hunter2', secret: WHSEC, headers: {key: hunter2}}
        topics: Order__e";
    let printed = format!("{:?}", parse(&format!("{ORG}{destinations}")).unwrap());
    assert!(!printed.contains("hunter2") && !printed.contains(SIGNING_SECRET), "{printed}");
}

#[test]
fn the_admin_api_is_found_without_the_other_secrets() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let org = ORG.replace("hunter2", "{env: SFRELAY_UNSET}");
    let admin = "admin: {listen: '0.0.0.0:81', tokens: {a: {env: SFRELAY_UNSET}, b: mine}}";
    fs::write(&file, format!("{org}{admin}")).unwrap();
    let access = AdminAccess::load(file.path()).unwrap();
    assert_eq!((access.url.as_str(), access.token), ("http://127.0.0.1:81/", Some(Secret::new("mine"))));
}

#[test]
fn a_callers_problem_gets_its_line() {
    let text = format!("{ORG}destinations:\n  a:\n    stdout:\n    filter: 1 +");
    let problems = Config::parse_and_check(&text, Path::new(""), |_, problems| {
        problems.add("destinations.a.filter", "is not CEL");
    });
    assert_eq!(problems.unwrap_err().to_string(), "line 10: destinations.a.filter: is not CEL");
}

#[test]
fn no_damage_to_a_file_panics() {
    let whole = format!(
        "{ORG}destinations:\n  w: {{webhook: {{url: a.b, secret: WHSEC, rate_limit: 5/m}}, topics: [Order__e]}}\n  \
         k: {{kafka: {{brokers: [b:1]}}, fields: {{exclude: [A.b]}}}}\njournal: {{retention: 1d, max_size: 1GB}}"
    );
    let pieces =
        ["", "é", ":", "- ", "{", "]", "\n", "/", ".", "&a ", "*a", "99999999999999999999", "\0", "~"];
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..1000 {
        let (mut text, start) = (whole.clone(), random.random_range(0..whole.len() - 8));
        text.replace_range(
            start..start + random.random_range(0..8),
            pieces[random.random_range(0..pieces.len())],
        );
        if let Err(problems) = parse(&text) {
            assert!(!problems.to_string().is_empty());
        }
    }
}

#[test]
fn the_published_schema_is_current() {
    let schema = serde_json::to_string_pretty(&json_schema()).unwrap();
    expect_file!["../../config/sfrelay.schema.json"].assert_eq(&format!("{schema}\n"));
}
