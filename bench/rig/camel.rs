//! The peer: `bench/camel`, in a JVM.

use std::{fs, process::Command};

use anyhow::Result;
use sfrelay::simulator::{CLIENT_ID, CLIENT_SECRET, Simulator};

use super::{kafka::Topics, org::Source, process::Process, relay::finish};

const CLASS_PATH: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/target/camel/classes:",
    env!("CARGO_MANIFEST_DIR"),
    "/target/camel/dependency/*"
);

/// Options of the JVM, of the Salesforce endpoint and of the Kafka endpoint.
pub struct Tuning {
    jvm: &'static [&'static str],
    from: &'static str,
    to: &'static str,
}

/// The fastest settings found.
pub const TUNED: Tuning = Tuning {
    jvm: &["-Xmx96m", "-Xmn64m", "-XX:+UseParallelGC", "-Dcamel.main.streamCachingEnabled=false"],
    from: "pubSubDeserializeType=GENERIC_RECORD",
    to: "&lingerMs=5&producerBatchSize=262144&compressionCodec=lz4&workerPoolCoreSize=1&workerPoolMaxSize=1",
};
pub const DEFAULT: Tuning = Tuning { jvm: &[], from: "pubSubDeserializeType=JSON", to: "" };
/// The only mode that waits for Kafka before it moves its replay ID.
pub const SYNCHRONOUS: Tuning = Tuning { to: "&synchronous=true&lingerMs=0", ..TUNED };

/// Returns once it has subscribed.
pub fn start(org: &Simulator, source: &Source, topics: &Topics, tuning: &Tuning) -> Result<Process> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("ca.pem"), org.ca_pem())?;
    let import = "-importcert -noprompt -file ca.pem -keystore trust.p12 -storepass public";
    finish(Command::new("keytool").current_dir(&folder).args(import.split(' ')))?;

    let properties = [
        ("javax.net.ssl.trustStore", "trust.p12"),
        ("javax.net.ssl.trustStorePassword", "public"),
        ("loginUrl", org.url()),
        ("clientId", CLIENT_ID),
        ("clientSecret", CLIENT_SECRET),
        ("pubSubPort", org.pubsub_url().rsplit(':').next().unwrap_or_default()),
        ("topic", source.topic),
        ("from", tuning.from),
        ("to", &format!("{}?brokers={}{}", topics.names[0], topics.brokers, tuning.to)),
    ];
    let properties = properties.into_iter().chain(source.key.map(|key| ("keyField", key)));
    let mut java = Command::new("java");
    java.current_dir(&folder)
        .args(tuning.jvm)
        .args(properties.map(|(name, value)| format!("-D{name}={value}")));
    let mut camel = Process::spawn(java.args(["-cp", CLASS_PATH, "Bridge"]))?;
    camel.wait_until("Camel subscribes", |_| Ok(org.open_streams(source.topic) == 1))?;
    Ok(camel)
}
