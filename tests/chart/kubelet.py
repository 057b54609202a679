"""Runs a pod's spec as a kubelet would, without a container engine.

A pod has its own network namespace on a bridge. A container has a read-only root that holds only the
binary, its libraries and its volumes, and runs as the spec's user with the Dockerfile's entry point.
"""

import base64
import itertools
import json
import os
import re
import shlex
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
BINARY = os.environ["SFRELAY_BIN"]
NODE = "10.244.0.1"
ENTRY_POINT = json.loads(re.search(r"^ENTRYPOINT (.*)", (REPOSITORY / "Dockerfile").read_text(), re.MULTILINE)[1])
IMAGE = {
    ENTRY_POINT[0]: BINARY,
    **{path: path for path in re.findall(r"/\S+", subprocess.check_output(["ldd", BINARY], text=True))},
    **{path: path for path in ["/etc/ssl/certs/ca-certificates.crt", "/dev/null", "/dev/urandom"]},
}
NUMBERS = itertools.count(2)


def shell(*lines):
    subprocess.run(["sh", "-ec", "\n".join(lines)], check=True)


def make_bridge():
    shell("ip link add pods type bridge", f"ip address add {NODE}/24 dev pods", "ip link set pods up")


def eventually(what, condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)
    return result


def http(url, body=None, token=None):
    """The status and the body, or 0 if nothing answers."""
    headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {token}"} if token else {})}
    request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=20) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


class Pod:
    def __init__(self, namespace, spec):
        self.namespace, self.spec, self.processes = namespace, spec, {}
        self.folder = Path(tempfile.mkdtemp(dir=namespace.folder))
        number = next(NUMBERS)
        self.ip, self.name = f"10.244.0.{number}", f"pod-{number}"
        self.sandbox = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        network = f"/proc/{self.sandbox.pid}/ns/net"
        eventually("the pod has a network", lambda: os.readlink(network) != os.readlink("/proc/self/ns/net"))
        self.enter = ["nsenter", f"--net={network}"]
        inside = shlex.join(self.enter)
        shell(
            f"ip link add {self.name} master pods up type veth peer eth0 netns {self.sandbox.pid}",
            f"{inside} ip address add {self.ip}/24 dev eth0",
            f"{inside} ip link set eth0 up",
            f"{inside} ip link set lo up",
        )
        self.sync_volumes()

    def volume(self, volume):
        claim = volume.get("persistentVolumeClaim")
        return self.namespace.folder / claim["claimName"] if claim else self.folder / volume["name"]

    def sync_volumes(self):
        for volume in self.spec["volumes"]:
            folder = self.volume(volume)
            folder.mkdir(exist_ok=True)
            os.chown(folder, 0, self.spec["securityContext"]["fsGroup"])
            folder.chmod(0o2770)
            if "configMap" in volume:
                files = self.namespace.get("configmap", volume["configMap"]["name"])["data"]
                project(folder, {name: text.encode() for name, text in files.items()})
            elif "secret" in volume:
                files = self.namespace.get("secret", volume["secret"]["secretName"])["data"]
                project(folder, {name: base64.b64decode(text) for name, text in files.items()})
            elif "persistentVolumeClaim" in volume:
                self.namespace.get("persistentvolumeclaim", folder.name)

    def launch(self, container, args, **streams):
        root = Path(tempfile.mkdtemp(dir=self.folder))
        root.chmod(0o755)
        volumes = {volume["name"]: self.volume(volume) for volume in self.spec["volumes"]}
        mounts = [(source, target, "ro") for target, source in IMAGE.items()] + [
            (volumes[mount["name"]], mount["mountPath"], "ro" if mount.get("readOnly") else "rw")
            for mount in container.get("volumeMounts", [])
        ]
        script = [f"mount --bind -o ro {root} {root}"]
        for source, target, mode in mounts:
            point = root / target.lstrip("/")
            point.parent.mkdir(parents=True, exist_ok=True)
            point.mkdir() if Path(source).is_dir() else point.touch()
            script.append(shlex.join(["mount", "--bind", "-o", mode, str(source), str(point)]))
        user = "{runAsUser}:{runAsGroup}".format(**self.spec["securityContext"])
        script.append(f'exec setpriv --no-new-privs chroot --userspec={user} --groups= {root} "$@"')
        command = [*self.enter, "unshare", "--mount", "sh", "-ec", "\n".join(script), "-", *ENTRY_POINT, *args]
        return subprocess.Popen(command, env=self.environment(container), **streams)

    def environment(self, container):
        values = {"PATH": os.environ["PATH"], "HOSTNAME": self.name}
        for variable in container.get("env", []):
            if "value" in variable:
                values[variable["name"]] = re.sub(r"\$\((\w+)\)", lambda name: values[name[1]], variable["value"])
            else:
                values[variable["name"]] = {"status.podIP": self.ip}[variable["valueFrom"]["fieldRef"]["fieldPath"]]
        return values

    def start(self, stdin=subprocess.DEVNULL):
        def run(container):
            with (self.folder / f"{container['name']}.out").open("w") as out, (self.folder / "log").open("a") as log:
                source = stdin if container.get("stdin") else subprocess.DEVNULL
                return self.launch(container, container["args"], stdin=source, stdout=out, stderr=log)

        for container in self.spec.get("initContainers", []):
            assert run(container).wait(120) == 0, self.log()
        self.processes = {container["name"]: run(container) for container in self.spec["containers"]}
        return self

    def finish(self):
        assert all(process.wait(120) == 0 for process in self.processes.values()), self.log()

    def execute(self, *args):
        process = self.launch(self.spec["containers"][0], args, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, errors = process.communicate(timeout=120)
        assert process.returncode == 0, errors.decode()
        return out

    def status(self):
        return json.loads(self.execute("status", "--json"))

    def url(self, port, path):
        ports = {port["name"]: port["containerPort"] for port in self.spec["containers"][0]["ports"]}
        return f"http://{self.ip}:{ports[port]}{path}"

    def passes(self, probe):
        assert self.processes["relay"].poll() is None, self.log()
        request = self.spec["containers"][0][f"{probe}Probe"]["httpGet"]
        return http(self.url(request["port"], request["path"]))[0] == 200

    def ready(self):
        for probe in ["startup", "liveness", "readiness"]:
            eventually(f"the {probe} probe passes", lambda probe=probe: self.passes(probe))
        return self

    def events(self):
        lines = (self.folder / "relay.out").read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["type"].startswith("com.salesforce")]

    def log(self):
        return (self.folder / "log").read_text()

    def stop(self):
        for process in self.processes.values():
            process.terminate()
        grace = self.spec["terminationGracePeriodSeconds"]
        assert all(process.wait(grace) == 0 for process in self.processes.values()), self.log()

    def remove(self):
        for process in self.processes.values():
            process.kill()
            process.wait()
        self.sandbox.communicate()


def project(folder, files):
    """Swaps in a new set of files behind symbolic links, as the kubelet does."""
    version = Path(tempfile.mkdtemp(prefix="..", dir=folder))
    version.chmod(0o755)
    for name, content in files.items():
        (version / name).write_bytes(content)
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..next").symlink_to(version.name)
    (folder / "..next").replace(folder / "..data")
