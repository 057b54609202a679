# shellcheck shell=bash
# What the scripts that install and run services share.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/sfrelay

fail() {
  echo "$*" >&2
  exit 1
}

need() {
  for program; do
    command -v "$program" >/dev/null || fail "This needs $program, which is not on PATH."
  done
}

# install_once NAME COMMAND...: has COMMAND fill the cache's folder NAME, which it gets as its last argument,
# unless the same command has done so before.
install_once() (
  local folder=$cache/$1 recipe=${*:2}
  mkdir -p "$cache"
  exec 9>"$folder.lock"
  flock 9
  [[ ! -e $folder/.installed || $(<"$folder/.installed") != "$recipe" ]] || return 0
  echo "Installing $1 in $folder" >&2
  rm -rf "$folder"
  "${@:2}" "$folder" >&2
  echo "$recipe" >"$folder/.installed"
)

# from_conda PACKAGE... FOLDER
from_conda() {
  need micromamba
  micromamba create --quiet --yes --channel conda-forge --prefix "${*: -1}" "${@:1:$#-1}"
}

# Prints COUNT free ports. They lie below the range that outgoing connections take theirs from, so they
# are still free after a restart.
free_ports() {
  python3 - "$1" <<'END'
import random, socket, sys
held = []
while len(held) < int(sys.argv[1]):
    try:
        held.append(socket.create_server(("127.0.0.1", random.randrange(15000, 32000))))
    except OSError:
        pass
print(*(listener.getsockname()[1] for listener in held))
END
}

# A CA, a server and a client that it signed, and a CA that signed nothing.
make_certificates() (
  need openssl
  mkdir "$1" && cd "$1" || exit
  issue() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$1" \
      -keyout "$1.key" -out "$1.pem" "${@:2}" 2>/dev/null
  }
  local leaf=(-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE)
  issue ca
  issue other-ca
  issue server "${leaf[@]}" -addext subjectAltName=DNS:localhost,IP:127.0.0.1
  issue client "${leaf[@]}"
)

# launch NAME COMMAND...: runs it in the background, with NAME.log and NAME.pid in the current folder.
launch() {
  "${@:2}" </dev/null >>"$1.log" 2>&1 &
  echo $! >"$1.pid"
}

is_running() {
  [[ $(ps -o stat= -p "$1") == [^Z]* ]]
}

# await NAME COMMAND...: waits until COMMAND succeeds, or shows the log of the launched process NAME.
await() {
  local deadline=$((SECONDS + 180))
  until "${@:2}" >/dev/null 2>&1; do
    if ((SECONDS > deadline)) || ! is_running "$(<"$1.pid")"; then
      tail -n 40 "$1.log" >&2
      fail "$1 did not start."
    fi
    sleep 0.2
  done
}

# Sends SIGNAL to what was launched in the current folder, and waits for it to end.
stop() {
  local file pid
  for file in *.pid; do
    [[ -e $file ]] || continue
    pid=$(<"$file")
    kill "-$1" "$pid" 2>/dev/null || true
    while is_running "$pid"; do sleep 0.1; done
    rm "$file"
  done
}
