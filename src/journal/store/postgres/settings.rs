//! A connection URL, read as libpq reads it, except that a remote server is verified by default.

use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};

use tokio_postgres::{
    Config,
    config::{Host, SslMode, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::verifier::Lenient;
use crate::{
    event::{Fault, Result, causes},
    net,
};

/// The parameters that tokio-postgres does not know in full. Each has a variable too, such as `PGSSLMODE`.
const TLS_PARAMETERS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

pub struct Settings {
    /// One for each of the URL's hosts, in its order.
    pub servers: Vec<Config>,
    pub tls: MakeRustlsConnect,
    /// Host and database, for messages.
    pub place: String,
}

impl Settings {
    pub fn parse(url: &str) -> Result<Self> {
        let (url, parameters) = split_off_tls(url.trim());
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(invalid("it does not start with postgres://"));
        }
        let mut config: Config = url.parse().map_err(|error| invalid(&causes(&error)))?;
        let host = match config.get_hosts().first().ok_or_else(|| invalid("it names no host"))? {
            Host::Tcp(name) => format!("{name}:{}", config.get_ports().first().unwrap_or(&5432)),
            Host::Unix(path) => path.display().to_string(),
        };
        let place = format!("{host}/{}", config.get_dbname().unwrap_or_default());

        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("sfrelay");
        }
        if config.get_hosts().len() > 1 {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        // A host that has vanished is given up soon, and a NAT keeps an idle connection.
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(Duration::from_secs(5)));
        config.tcp_user_timeout(Duration::from_secs(10)).keepalives_idle(Duration::from_secs(30));

        let tls = secure(&mut config, |name| {
            parameters.get(name).cloned().or_else(|| std::env::var(format!("PG{}", name.to_uppercase())).ok())
        })?;
        Ok(Self { servers: for_each_host(&config)?, tls, place })
    }
}

/// tokio-postgres tries hosts one after another, and waits without end for one that accepts and then hangs.
fn for_each_host(all: &Config) -> Result<Vec<Config>> {
    let (hosts, addresses, ports) = (all.get_hosts(), all.get_hostaddrs(), all.get_ports());
    if ![0, hosts.len()].contains(&addresses.len()) || ![0, 1, hosts.len()].contains(&ports.len()) {
        return Err(invalid("it does not have one port, or one hostaddr, for each host"));
    }
    // A `Config` cannot lose a host, so everything else is copied.
    let mut common = Config::new();
    all.get_user().map(|user| common.user(user));
    all.get_password().map(|password| common.password(password));
    all.get_dbname().map(|name| common.dbname(name));
    all.get_options().map(|options| common.options(options));
    all.get_application_name().map(|name| common.application_name(name));
    all.get_connect_timeout().map(|time| common.connect_timeout(*time));
    all.get_tcp_user_timeout().map(|time| common.tcp_user_timeout(*time));
    all.get_keepalives_interval().map(|time| common.keepalives_interval(time));
    all.get_keepalives_retries().map(|count| common.keepalives_retries(count));
    common
        .keepalives(all.get_keepalives())
        .keepalives_idle(all.get_keepalives_idle())
        .ssl_mode(all.get_ssl_mode())
        .ssl_negotiation(all.get_ssl_negotiation())
        .channel_binding(all.get_channel_binding())
        .target_session_attrs(all.get_target_session_attrs());
    let servers = hosts.iter().enumerate().map(|(index, host)| {
        let mut server = common.clone();
        match host {
            Host::Tcp(name) => server.host(name),
            Host::Unix(path) => server.host_path(path),
        };
        addresses.get(index).map(|address| server.hostaddr(*address));
        ports.get(index).or(ports.first()).map(|port| server.port(*port));
        server
    });
    Ok(servers.collect())
}

fn split_off_tls(url: &str) -> (String, HashMap<String, String>) {
    // A password may hold a question mark.
    let host = url.find('@').unwrap_or(0);
    let Some(mark) = url[host..].find('?').map(|mark| host + mark) else {
        return (url.to_owned(), HashMap::new());
    };
    let is_tls = |pair: &&str| pair.split_once('=').is_some_and(|(name, _)| TLS_PARAMETERS.contains(&name));
    let (tls, others): (Vec<_>, Vec<_>) = url[mark + 1..].split('&').partition(is_tls);
    let parameters = url::form_urlencoded::parse(tls.join("&").as_bytes()).into_owned().collect();
    (format!("{}?{}", &url[..mark], others.join("&")), parameters)
}

fn secure(config: &mut Config, parameter: impl Fn(&str) -> Option<String>) -> Result<MakeRustlsConnect> {
    let file = |name| {
        let path = parameter(name).filter(|path| path != "system");
        let text = path.as_ref().map(std::fs::read_to_string).transpose();
        text.map_err(|error| {
            invalid(&format!("its {name} {} cannot be read: {error}", path.unwrap_or_default()))
        })
    };
    let (ca, certificate, key) = (file("sslrootcert")?, file("sslcert")?, file("sslkey")?);
    if certificate.is_some() != key.is_some() {
        return Err(invalid("sslcert and sslkey must be given together"));
    }
    let identity = certificate.as_deref().zip(key.as_deref());
    let mut tls = net::tls_config(&net::Tls { ca: ca.as_deref(), identity })?;
    tls.alpn_protocols = vec![b"postgresql".to_vec()];

    let authority = parameter("sslrootcert");
    let is_local = authority.is_none() && config.get_hosts().iter().all(is_local);
    let mode = parameter("sslmode").map(|mode| mode.trim().to_lowercase());
    let mode = mode.as_deref().unwrap_or(if is_local { "prefer" } else { "verify-full" });
    config.ssl_mode(match mode {
        "disable" | "allow" | "prefer" | "require" if authority.as_deref() == Some("system") => {
            return Err(invalid("sslrootcert=system needs sslmode=verify-full"));
        }
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "verify-ca" if ca.is_none() => return Err(invalid("sslmode=verify-ca needs sslrootcert")),
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => return Err(invalid("sslmode must be disable, prefer, require, verify-ca or verify-full")),
    });
    if mode != "verify-full" {
        let roots = ca.as_deref().map(net::authorities).transpose().map_err(|cause| invalid(&cause))?;
        let algorithms = tls.crypto_provider().signature_verification_algorithms;
        tls.dangerous().set_certificate_verifier(Arc::new(Lenient { roots, algorithms }));
    }
    Ok(MakeRustlsConnect::new(tls))
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        Host::Unix(_) => true,
    }
}

fn invalid(cause: &str) -> Fault {
    Fault::new(
        "postgres.url",
        format!("the database's URL cannot be used: {cause}"),
        "Write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, with special characters percent-encoded.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_server_needs_tls_unless_the_url_says_otherwise() {
        let mode = |url| Settings::parse(url).unwrap().servers[0].get_ssl_mode();
        assert_eq!(mode("postgres://relay@db.example/relay"), SslMode::Require);
        assert_eq!(mode("postgres://relay@localhost,db.example/relay"), SslMode::Require);
        assert_eq!(mode("postgres://relay@db.example/relay?sslmode=Disable"), SslMode::Disable);
        assert_eq!(mode(" postgresql://relay@127.0.0.1/relay\n"), SslMode::Prefer);
        assert_eq!(mode("postgres://relay@localhost/relay?sslrootcert=system"), SslMode::Require);
    }

    #[test]
    fn other_parameters_and_an_odd_password_survive() {
        let url = "postgres://relay:a?b@db.example/relay?sslmode=verify-full&options=-csearch_path%3Dmine";
        let Settings { servers, place, .. } = Settings::parse(url).unwrap();
        assert_eq!(servers[0].get_password(), Some(&b"a?b"[..]));
        assert_eq!(servers[0].get_options(), Some("-csearch_path=mine"));
        assert_eq!(place, "db.example:5432/relay");
    }

    #[test]
    fn each_host_gets_every_other_parameter() {
        let config = |hosts: &str, addresses: &str| -> Config {
            let rest = "options=-ca%3Db&application_name=n&sslmode=require&sslnegotiation=direct&connect_timeout=3\
                        &tcp_user_timeout=4&keepalives=0&keepalives_idle=5&keepalives_interval=6\
                        &keepalives_retries=7&target_session_attrs=read-write&channel_binding=require";
            format!("postgres://u:p@{hosts}/d?hostaddr={addresses}&{rest}").parse().unwrap()
        };
        let servers = for_each_host(&config("a:1,b:2", "127.0.0.1&hostaddr=127.0.0.2")).unwrap();
        assert_eq!(servers, [config("a:1", "127.0.0.1"), config("b:2", "127.0.0.2")]);
    }

    #[test]
    fn a_bad_url_is_explained_without_its_password() {
        for (url, cause) in [
            ("mysql://relay:hunter2@db.example/relay", "postgres://"),
            ("postgres://relay:hunter2@db.example:port/relay", "port"),
            ("postgres://relay:hunter2@db.example/relay?sslmode=yes", "verify-full"),
            ("postgres://relay:hunter2@db.example/relay?sslrootcert=/missing.pem", "/missing.pem"),
            ("postgres://relay:hunter2@db.example/relay?sslrootcert=system&sslmode=require", "verify-full"),
            ("postgres://relay:hunter2@db.example/relay?port=6432", "one port"),
        ] {
            let message = Settings::parse(url).err().unwrap().message;
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }
}
