//! Blocking HTTP calls, which give the status and the body.

use reqwest::Method;
use serde_json::Value;

pub fn get(url: &str, headers: &[(&str, &str)]) -> (u16, String) {
    send(Method::GET, url, headers, None).unwrap()
}

/// `None` if nothing answers.
pub fn try_get(url: &str) -> Option<(u16, String)> {
    send(Method::GET, url, &[], None).ok()
}

pub fn post(url: &str, headers: &[(&str, &str)], body: &Value) -> (u16, String) {
    send(Method::POST, url, headers, Some(body)).unwrap()
}

fn send(
    method: Method,
    url: &str,
    headers: &[(&str, &str)],
    body: Option<&Value>,
) -> reqwest::Result<(u16, String)> {
    let request = sfrelay::net::client().unwrap().request(method, url).timeout(super::PATIENCE);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let request = body.into_iter().fold(request, |request, body| request.json(body));
    let call = async {
        let response = request.send().await?;
        Ok((response.status().as_u16(), response.text().await?))
    };
    // On a thread of its own, so that async tests may call this too.
    let run = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(call);
    std::thread::scope(|scope| scope.spawn(run).join().unwrap())
}
