//! Generates the Pub/Sub API's types, without `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=proto");
    // Without recordings from real orgs, the tests that read them are reported as ignored.
    println!("cargo:rerun-if-env-changed=SFRELAY_CAPTURES");
    println!("cargo:rustc-check-cfg=cfg(captures)");
    if std::env::var_os("SFRELAY_CAPTURES").is_some() {
        println!("cargo:rustc-cfg=captures");
    }
    let descriptors = protox::compile(["pubsub.proto"], ["proto"])?;
    tonic_prost_build::configure().bytes(".").compile_fds(descriptors)?;
    Ok(())
}
