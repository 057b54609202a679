//! A database for one test.

use serde_json::{Value, json};
use tokio_postgres::NoTls;
use url::Url;

/// Gives a configuration a journal in a new database on the test server.
pub fn on_postgres(mut config: Value) -> Value {
    let server = std::env::var("SFRELAY_TEST_POSTGRES").expect("scripts/test-services sets it");
    let name = format!("relay_{:x}", rand::random::<u64>());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (client, socket) = tokio_postgres::connect(&server, NoTls).await.unwrap();
        tokio::spawn(socket);
        client.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
    });
    let mut url = Url::parse(&server).unwrap();
    url.set_path(&name);
    config["journal"] = json!({"postgres": url});
    config
}
