# shellcheck shell=bash disable=SC2034
# The system's PostgreSQL. The user `postgres` is trusted; `secured` needs TLS and the password `secret`,
# and `client` needs TLS and the client certificate.

# Its fast and immediate shutdowns. SIGTERM would wait for every client to leave.
stop_signal=INT
kill_signal=QUIT

need pg_config
programs=$(pg_config --bindir)
# It refuses to run as root.
as_owner=()
((EUID != 0)) || as_owner=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)

prepare() {
  need "$programs/initdb"
  free_ports 1 >port
  cp ../certs/{server.pem,server.key,ca.pem} .
  ((EUID != 0)) || chown -R nobody .
  "${as_owner[@]}" "$programs/initdb" -D data -U postgres -E UTF8 --locale C --no-sync >initdb.log 2>&1 ||
    fail "$(<initdb.log)"
  cat >>data/postgresql.conf <<END
listen_addresses = '127.0.0.1'
port = $(<port)
unix_socket_directories = ''
ssl = on
ssl_cert_file = '../server.pem'
ssl_key_file = '../server.key'
ssl_ca_file = '../ca.pem'
END
  cat >data/pg_hba.conf <<END
host    all postgres 127.0.0.1/32 trust
hostssl all secured  127.0.0.1/32 scram-sha-256
hostssl all client   127.0.0.1/32 cert
END
  printf '%s\n' "CREATE ROLE secured LOGIN PASSWORD 'secret'" "CREATE ROLE client LOGIN" |
    "${as_owner[@]}" "$programs/postgres" --single -D data postgres >>initdb.log 2>&1
  cat >variables <<END
SFRELAY_TEST_POSTGRES=postgres://postgres@127.0.0.1:$(<port)/postgres
SFRELAY_TEST_POSTGRES_CONTROL='$PWD/control'
SFRELAY_TEST_CERTS='${PWD%/*}/certs'
END
}

start() {
  launch postgres "${as_owner[@]}" "$programs/postgres" -D data
  await postgres "$programs/pg_isready" -h 127.0.0.1 -p "$(<port)" -U postgres
}
