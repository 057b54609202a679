//! Input past a stated limit is refused quickly. Every process here has a cap on memory and on processor time.

use std::{
    env,
    fs::File,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::Command,
};

use serde_json::{Value, json};
use sfrelay::{salesforce::decode::Schema, simulator::Simulator};
use xxhash_rust::xxh3::xxh3_64;

use crate::support::{
    relay::{Output, Relay, config, screen},
    until,
};

const ORDERS: &str = "/event/Order__e";
/// 512 MiB and 20 s, which leaves room for a debug build.
const CAPPED: [&str; 3] = ["sh", "-c", r#"ulimit -d 524288 && ulimit -t 20 && exec "$0" "$@""#];
const DEEP: usize = 100_000;

fn capped(org: &Simulator) -> Relay {
    let mut relay = Relay::new(config(org, json!([ORDERS]), screen()));
    relay.wrapper = &CAPPED;
    // Each thread's stack counts, so their number must not depend on the machine.
    relay.env.push(("TOKIO_WORKER_THREADS".into(), "2".into()));
    relay
}

#[track_caller]
fn assert_refused(output: Output, code: i32, cause: &str) {
    let told = &output.stderr[..output.stderr.floor_char_boundary(2000)];
    assert!(output.code == code && told.contains(cause), "{}: {told}", output.code);
}

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

fn make_huge(relay: &Relay, name: &str, start: &[u8]) {
    let mut file = File::create(relay.path(name)).unwrap();
    file.write_all(start).unwrap();
    file.set_len(64 << 30).unwrap();
}

#[test]
fn a_configuration_that_is_too_large_or_too_deep_is_refused() {
    let mut relay = capped(&Simulator::start());
    relay.config["admin"]["token"] = json!({"file": "huge"});
    relay.write("sfrelay.yaml", &relay.config.to_string());
    make_huge(&relay, "huge", b"");
    assert_refused(relay.cli(&["run"]), 2, "larger than 4 MiB");
    assert_refused(relay.cli(&["run", "-c", "huge"]), 2, "larger than 4 MiB");

    let doubling = |first: String| {
        (1..40).fold(format!("a0: &a0 {first}\n"), |text, n| {
            text + &format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)
        })
    };
    let texts = [
        nested("[", "", "]", DEEP),
        nested("{a: ", "", "}", DEEP),
        "- ".repeat(DEEP),
        doubling("x".to_owned()),
        doubling("x".repeat(1 << 20)),
    ];
    for text in texts {
        relay.write("sfrelay.yaml", &text);
        assert_refused(relay.cli(&["run"]), 2, "is not valid YAML");
    }
}

#[test]
fn a_filter_that_is_too_long_or_too_deep_is_refused() {
    let mut relay = capped(&Simulator::start());
    let cases = [
        (format!("id == '{}'", "x".repeat(1 << 20)), "is longer than 16384 bytes"),
        (nested("(", "true", ")", 8000), "deeper than 12"),
        (nested("[", "1", "]", 8000), "deeper than 12"),
        (nested("size(", "id", ")", 2500), "deeper than 12"),
        (nested("true ? true : ", "true", "", 1000), "deeper than 12"),
        (nested("", "data", ".a", 8000), "deeper than 12"),
        (nested("", "1", "+1", 8000), "deeper than 12"),
    ];
    for (filter, cause) in cases {
        relay.config["destinations"]["screen"]["filter"] = json!(filter);
        // This makes `run` end even if the filter passes.
        relay.config["unknown"] = json!(1);
        relay.write("sfrelay.yaml", &relay.config.to_string());
        assert_refused(relay.cli(&["run"]), 2, cause);
    }
}

#[test]
fn a_filter_that_would_run_for_ever_withholds_its_event() {
    let org = Simulator::start();
    let mut relay = capped(&org);
    let list = format!("{:?}", [0; 1000]);
    let filter = format!("{list}.all(a, {list}.all(b, {list}.all(c, a + b + c == 0)))");
    relay.config["destinations"]["screen"]["filter"] = json!(filter);
    relay.restart();
    relay.wait_for_streams();
    org.generate(ORDERS, 1);
    relay.wait_for_destination("screen", |line| line["dead_letters"] == 1);
}

#[test]
fn a_payload_that_is_or_claims_to_be_too_large_is_announced_and_the_stream_goes_on() {
    let org = Simulator::start();
    let mut relay = capped(&org);
    relay.restart();
    relay.wait_for_streams();
    // A date of 0, then a text's length, as Avro writes them: 1 GiB, and 2^62.
    let payloads = [vec![0, 128, 128, 128, 128, 8], [&[0][..], &[128; 9], &[1]].concat(), vec![0; 9 << 20]];
    for payload in &payloads {
        org.publish_raw(ORDERS, &org.schema_id("Order__e"), payload);
    }
    org.generate(ORDERS, 1);
    relay.wait_for_events(1);
    let notices = relay.notices("undecodable");
    assert_eq!(notices.len(), 3);
    assert_eq!(notices[2]["data"]["reason"], "the payload is larger than 8 MiB");
}

/// The simulator serves only sound schemas, so this test runs itself under the cap.
#[test]
fn a_schema_that_is_too_large_or_too_deep_is_refused() {
    if env::var_os("SFRELAY_TEST_CAPPED").is_none() {
        let mut itself = Command::new(CAPPED[0]);
        itself.args(&CAPPED[1..]).arg(env::current_exe().unwrap()).env("SFRELAY_TEST_CAPPED", "1");
        let output = itself.args(["--exact", std::thread::current().name().unwrap()]).output().unwrap();
        return assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    }
    let record = |name: &str, types: Vec<Value>| {
        let fields =
            types.into_iter().enumerate().map(|(n, kind)| json!({"name": format!("F{n}"), "type": kind}));
        json!({"type": "record", "name": name, "fields": fields.collect::<Vec<_>>()})
    };
    // Each record holds a hundred of the one before it.
    let widening = (0..8).map(|n| match n {
        0 => record("R0", vec![json!("int")]),
        _ => record(&format!("R{n}"), vec![json!(format!("R{}", n - 1)); 100]),
    });
    let arrays = |depth| nested(r#"{"type":"array","items":"#, r#""int""#, "}", depth);
    let cases = [
        (" ".repeat(9 << 20), "larger than 8 MiB"),
        (arrays(DEEP), "unusable"),
        (record("Top", vec![serde_json::from_str(&arrays(20)).unwrap()]).to_string(), "deeper than 12"),
        (record("Loop", vec![json!(["null", "Loop"])]).to_string(), "deeper than 12"),
        (record("Top", widening.collect()).to_string(), "over 100000 types"),
    ];
    for (json, cause) in cases {
        let reason = Schema::compile("id", &json).err().unwrap().to_string();
        assert!(reason.contains(cause), "{reason}");
    }
}

#[test]
fn a_backup_that_claims_too_much_is_refused_before_a_row_is_written() {
    let relay = capped(&Simulator::start());
    let backup = |length: u32, frame: &[u8]| {
        [b"sfrelay journal backup 1\n", &length.to_be_bytes()[..], frame].concat()
    };
    let unpacks_to = |size: u32| {
        backup(12, &[&size.to_le_bytes()[..], &xxh3_64(&size.to_le_bytes()).to_le_bytes()].concat())
    };
    let cases = [
        (Vec::new(), "is not a backup"),
        (backup(u32::MAX, b""), "claims to hold 4294967295 bytes"),
        (unpacks_to(u32::MAX), "the backup is damaged"),
        (unpacks_to(200 << 20), "the backup is damaged"),
    ];
    for (start, cause) in cases {
        make_huge(&relay, "huge", &start);
        assert_refused(relay.cli(&["journal", "import", "huge"]), 1, cause);
    }
    assert_refused(relay.cli(&["journal", "verify"]), 1, "the journal is empty");
}

#[test]
fn an_admin_request_that_is_too_large_or_too_deep_is_refused() {
    let org = Simulator::start();
    let mut relay = capped(&org);
    relay.restart();
    // Sends `filler` for as long as the relay takes it, and returns the status.
    let send = |start: String, filler: &[u8]| {
        let mut socket = TcpStream::connect(relay.admin_url.trim_start_matches("http://")).unwrap();
        socket.write_all(start.as_bytes()).unwrap();
        let filler = filler.repeat(1 << 16);
        while !filler.is_empty() && socket.write_all(&filler).is_ok() {}
        let line = BufReader::new(socket).lines().next().unwrap().unwrap();
        line.split(' ').nth(1).unwrap().parse::<u16>().unwrap()
    };
    let post = |length: usize, body: &str| {
        let headers = "host: localhost\r\ncontent-type: application/json";
        format!("POST /api/erase HTTP/1.1\r\n{headers}\r\ncontent-length: {length}\r\n\r\n{body}")
    };
    let deep = format!(r#"{{"id": {}}}"#, nested("[", "", "]", DEEP));
    assert_eq!(send(post(10, r#"{"id":"a"}"#), b""), 200);
    assert_eq!(send(post(64 << 30, r#"{"id":""#), b"x"), 400);
    assert_eq!(send(post(deep.len(), &deep), b""), 400);
    assert_eq!(send("GET /api/status HTTP/1.1\r\nhost: ".to_owned(), b"x"), 431);
    until("the relay goes on", || (relay.status()["journal"]["state"] == "ok").then_some(()));
}
