"""The API server, and what stands outside the pods: a simulated org and the database."""

import contextlib
import json
import os
import socket
import socketserver
import subprocess
import tempfile
import threading
import uuid
from pathlib import Path
from urllib.parse import urlsplit

from kubelet import BINARY, NODE, REPOSITORY, Pod, eventually, http

CHART = REPOSITORY / "charts/sfrelay"
os.environ["KUBECONFIG"] = os.environ["SFRELAY_TEST_KUBECONFIG"]


class Refused(Exception):
    pass


def run(*command, stdin=None):
    """Its output. A failure or a warning, such as Pod Security's, raises."""
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True, check=False)
    if done.returncode or "warning" in done.stderr.lower():
        raise Refused(done.stderr or done.stdout)
    return done.stdout


def helm(*command, example=None, values=None):
    examples = ["--values", CHART / f"ci/{example}-values.yaml"] if example else []
    return run("helm", *command, CHART, *examples, "--values", "-", stdin=json.dumps(values or {}))


def define_operator_kinds():
    """Stand-ins for the Prometheus Operator's definitions. They check no fields."""
    for kind in ["ServiceMonitor", "PrometheusRule"]:
        plural = f"{kind.lower()}s"
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        definition = {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.monitoring.coreos.com"},
            "spec": {
                "group": "monitoring.coreos.com",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
            },
        }
        run("kubectl", "apply", "--filename", "-", stdin=json.dumps(definition))
        # `kubectl wait` fails outright on a definition that has no conditions yet.
        eventually(f"{plural} are served", lambda plural=plural: is_served(plural))


def is_served(plural):
    with contextlib.suppress(Refused):
        return plural in run("kubectl", "api-resources", "--api-group", "monitoring.coreos.com", "--output", "name")
    return False


class Namespace:
    """Holds the release `sfrelay`, at the restricted Pod Security level."""

    def __init__(self, cleanup):
        self.name, self.cleanup = f"test-{uuid.uuid4().hex[:8]}", cleanup
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        # Labelled from the start, since admission reads a cache that may lag behind a later change.
        levels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ["warn", "enforce"]}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name, "labels": levels}}
        run("kubectl", "create", "--filename", "-", stdin=json.dumps(namespace))
        self.kubectl("create", "serviceaccount", "default")

    def kubectl(self, *command, stdin=None):
        return run("kubectl", "--namespace", self.name, *command, stdin=stdin)

    def get(self, kind, name="sfrelay"):
        return json.loads(self.kubectl("get", kind, name, "--output", "json"))

    def set_secret(self, files):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "sfrelay"}, "stringData": files}
        self.kubectl("apply", "--filename", "-", stdin=json.dumps(secret))

    def install(self, example=None, **values):
        helm("upgrade", "--install", "--namespace", self.name, "sfrelay", example=example, values=values)

    def pod(self, kind, name="sfrelay"):
        pod = Pod(self, self.get(kind, name)["spec"]["template"]["spec"])
        self.cleanup.callback(pod.remove)
        return pod

    def helm_test(self, pod, tries):
        """Runs the test pod's command, with this pod behind the Service that it names."""
        hook = run("helm", "get", "hooks", "--namespace", self.name, "sfrelay")
        admitted = self.kubectl("create", "--dry-run=server", "--output", "json", "--filename", "-", stdin=hook)
        [container] = json.loads(admitted)["spec"]["containers"]
        url = urlsplit(pod.environment(container)["METRICS"])
        ports = self.get("service", url.hostname)["spec"]["ports"]
        [target] = [port["targetPort"] for port in ports if port["port"] == url.port]
        environment = {**pod.environment(container), "METRICS": pod.url(target, url.path), "TRIES": str(tries)}
        return subprocess.run(container["command"], env=environment, capture_output=True, text=True, check=False)


class Org:
    def __init__(self, cleanup):
        command = [BINARY, "simulate", "--json", "--listen", f"{NODE}:0", "--pubsub-listen", f"{NODE}:0"]
        process = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        cleanup.callback(process.kill)
        details = json.loads(process.stdout.readline())
        self.url = details["url"]
        self.secrets = {"client-id": details["client_id"], "client-secret": details["client_secret"]}
        topics = [{"name": "/event/Delivery_Status__e", "start": "earliest"}]
        org = {"url": self.url, "pubsub_url": details["pubsub_url"], "allow_http": True, "topics": topics}
        self.config = {"orgs": {"prod": org}}

    def publish(self, count):
        assert http(f"{self.url}/sim/generate", {"name": "Delivery_Status__e", "count": count})[0] == 200


def new_database(cleanup):
    """The URL by which pods reach an empty database. PostgreSQL itself listens on loopback."""
    server, name = urlsplit(os.environ["SFRELAY_TEST_POSTGRES"]), f"chart_{uuid.uuid4().hex}"
    run("psql", server.geturl(), "--command", f"CREATE DATABASE {name} OWNER secured")

    def pump(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError), socket.create_connection((server.hostname, server.port)) as database:
                threading.Thread(target=pump, args=(self.request, database), daemon=True).start()
                pump(database, self.request)

    proxy = cleanup.enter_context(socketserver.ThreadingTCPServer((NODE, 0), Forward))
    proxy.daemon_threads = True
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    cleanup.callback(proxy.shutdown)
    return f"postgres://secured:secret@{NODE}:{proxy.server_address[1]}/{name}?sslmode=require"
