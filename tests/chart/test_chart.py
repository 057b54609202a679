"""The chart, installed on a real API server, and its pods, run with the real binary."""

import contextlib
import json
import os
import unittest

from cluster import Namespace, Org, Refused, define_operator_kinds, helm, new_database, run
from kubelet import eventually, http, make_bridge

EXAMPLES = {"demo": "statefulset", "volume": "statefulset", "replicas": "deployment"}
POSTGRES = {"journal": {"postgres": {"file": "/run/secrets/sfrelay/postgres-url"}}}


def setUpModule():
    make_bridge()
    define_operator_kinds()


def received(pods):
    return [event["id"] for pod in pods for event in pod.events()]


def delivered(pod):
    return [destination["delivered"] for destination in pod.status()["destinations"]]


def journal_of(pod):
    """Its line in the status, whose figures come a moment after the journal has opened."""
    return eventually("the journal has figures", lambda: (line := pod.status()["journal"])["created"] and line)


class Rendering(unittest.TestCase):
    def test_every_example_lints_and_renders_the_same_twice(self):
        for example in EXAMPLES:
            helm("lint", "--strict", example=example)
            self.assertEqual(helm("template", example=example), helm("template", example=example))

    def test_values_that_cannot_work_are_refused_with_the_reason(self):
        for example, values, reason in [
            ("volume", {"replicaCount": 2}, "needs config.journal.postgres"),
            ("demo", {"replicaCount": 2}, "needs config.journal.postgres"),
            ("volume", {"demo": True}, "demo runs its own org"),
            (None, {}, "Set config.orgs"),
            ("volume", {"existingSecret": ""}, "Set existingSecret"),
            ("volume", {"journalJob": "restore"}, "needs replicaCount: 0"),
            ("volume", {"journalJob": "move", "replicaCount": 0}, "needs config.journal.postgres"),
            ("volume", {"replicas": 2}, "replicas"),
            ("volume", {"persistence": {"accessMode": "ReadWriteMany"}}, "accessMode"),
        ]:
            with self.subTest(values), self.assertRaisesRegex(Refused, reason):
                helm("template", example=example, values=values)

    def test_a_secret_that_is_spelled_out_stays_out_of_config_maps(self):
        def kind(config):
            rendered = helm("template", "-s", "templates/config.yaml", example="volume", values={"config": config})
            return next(line for line in rendered.splitlines() if line.startswith("kind: "))

        self.assertEqual(kind({"admin": {"tokens": {"ann": {"env": "ANN"}}}}), "kind: ConfigMap")
        for config in [
            {"admin": {"token": "x"}},
            {"admin": {"tokens": {"ann": "x"}}},
            {"journal": {"postgres": "postgres://relay:x@db/relay"}},
            {"destinations": {"bus": {"kafka": {"properties": {"sasl.password": "x"}}}}},
            {"destinations": {"partner": {"webhook": {"secret": ["whsec_x"]}}}},
            {"destinations": {"partner": {"webhook": {"client_key": "-----BEGIN PRIVATE KEY-----\nx\n"}}}},
            {"destinations": {"partner": {"webhook": {"url": "https://relay:x@hooks.example/in"}}}},
        ]:
            self.assertEqual(kind(config), "kind: Secret", config)

    def test_the_journal_is_sized_to_its_volume(self):
        rendered = helm("template", example="volume", values={"persistence": {"size": "5Gi"}})
        self.assertIn("max_size: 3072MiB", rendered)


class Installed(unittest.TestCase):
    def setUp(self):
        self.cleanup = self.enterContext(contextlib.ExitStack())
        self.namespace = Namespace(self.cleanup)

    def test_every_example_installs_and_a_changed_config_rolls_its_pods(self):
        for example, kind in EXAMPLES.items():
            namespace, templates = Namespace(self.cleanup), []
            for values in [{}, {}, {"config": {"journal": {"retention": "30d"}}}]:
                namespace.install(example, **values)
                templates.append(namespace.get(kind)["spec"]["template"])
            self.assertEqual(templates[0], templates[1])
            self.assertNotEqual(templates[1], templates[2])
            for service in ["sfrelay", "sfrelay-telemetry"]:
                selector = namespace.get("service", service)["spec"]["selector"]
                self.assertLessEqual(selector.items(), templates[2]["metadata"]["labels"].items())
        self.assertEqual(namespace.get("poddisruptionbudget")["spec"]["maxUnavailable"], 1)
        monitored = namespace.get("servicemonitor")["spec"]["selector"]["matchLabels"]
        self.assertLessEqual(
            monitored.items(), namespace.get("service", "sfrelay-telemetry")["metadata"]["labels"].items()
        )
        for group in namespace.get("prometheusrule")["spec"]["groups"]:
            for rule in group["rules"]:
                self.assertIn(f'job="{namespace.name}/sfrelay"', rule["expr"])

    def test_a_pod_security_violation_would_be_noticed(self):
        with self.assertRaisesRegex(Refused, "PodSecurity"):
            self.namespace.install("demo", securityContext={"allowPrivilegeEscalation": True})

    def test_the_demo_needs_no_org(self):
        self.namespace.install("demo")
        pod = self.namespace.pod("statefulset").start().ready()
        eventually("events flow", lambda: len(pod.events()) > 2)
        self.assertEqual(os.stat(f"/proc/{pod.processes['relay'].pid}").st_uid, 65532)
        self.assertEqual(self.namespace.helm_test(pod, tries=60).returncode, 0)
        pod.stop()
        for line in pod.log().splitlines():
            self.assertIn("level", json.loads(line))

    def test_a_rotated_secret_is_picked_up_and_the_journal_outlives_uninstall(self):
        org = Org(self.cleanup)
        org.publish(20)
        self.namespace.set_secret({**org.secrets, "client-secret": "expired"})
        self.namespace.install("volume", config=org.config)
        first = self.namespace.pod("statefulset").start().ready()
        eventually("the login is refused", lambda: any(topic["problem"] for topic in first.status()["topics"]))
        self.assertTrue(first.passes("liveness") and first.passes("readiness"))
        self.assertIn("Delivery_Status__e", self.namespace.helm_test(first, tries=1).stdout)
        self.assertEqual(http(first.url("admin", "/"))[0], 0, "without a token, the admin API stays in the pod")

        self.namespace.set_secret(org.secrets)
        first.sync_volumes()
        eventually("events flow", lambda: len(first.events()) == 20)
        scaled = self.namespace.pod("statefulset").start()
        self.assertEqual(scaled.processes["relay"].wait(60), 1)
        self.assertIn("another process has the journal", scaled.log())
        first.stop()

        run("helm", "uninstall", "--namespace", self.namespace.name, "sfrelay")
        self.assertNotIn("deletionTimestamp", self.namespace.get("pvc", "sfrelay-journal")["metadata"])
        org.publish(5)
        self.namespace.install("volume", config=org.config)
        second = self.namespace.pod("statefulset").start().ready()
        eventually("the rest arrives", lambda: len(set(received([first, second]))) == 25)
        self.assertEqual(len(second.events()), 5)

    def test_replicas_roll_and_ride_out_a_database_outage(self):
        org = Org(self.cleanup)
        token = "a-token-for-the-admin-api"
        self.namespace.set_secret({**org.secrets, "postgres-url": new_database(self.cleanup), "admin-token": token})
        self.namespace.install("replicas", config=org.config)
        pods = [self.namespace.pod("deployment").start().ready() for _ in range(3)]
        org.publish(20)
        eventually("events flow", lambda: len(pods[0].events()) == 20)
        for pod in pods:
            eventually("it answers", lambda pod=pod: delivered(pod) == [20])

        pods.append(self.namespace.pod("deployment").start().ready())
        pods[0].stop()
        org.publish(20)
        eventually("a standby takes over", lambda: len(received(pods)) == 40)

        control = os.environ["SFRELAY_TEST_POSTGRES_CONTROL"]
        run(control, "stop")
        try:
            for pod in pods[1:]:
                eventually(
                    "it notices", lambda pod=pod: "postgres.unreachable" in http(pod.url("telemetry", "/metrics"))[1]
                )
                self.assertTrue(pod.passes("liveness") and pod.passes("readiness"))
            org.publish(20)
        finally:
            run(control, "start")
        eventually("the rest arrives", lambda: len(set(received(pods))) == 60)

    def test_the_journal_is_restored_and_moved_to_postgres(self):
        org = Org(self.cleanup)
        org.publish(20)
        self.namespace.set_secret({**org.secrets, "postgres-url": new_database(self.cleanup)})
        self.namespace.install("volume", config=org.config)
        old = self.namespace.pod("statefulset").start().ready()
        eventually("events flow", lambda: delivered(old) == [20])
        created = journal_of(old)["created"]
        backup = self.namespace.folder / "backup"
        backup.write_bytes(old.execute("journal", "export", "-"))
        on_postgres = {**org.config, **POSTGRES}
        with self.assertRaisesRegex(Refused, "two subscribers"):
            self.namespace.install("volume", config=on_postgres)

        self.namespace.install("volume", config=org.config, replicaCount=0, journalJob="restore")
        old.stop()
        with backup.open() as stdin:
            self.namespace.pod("job", "sfrelay-restore").start(stdin).finish()
        self.namespace.install("volume", config=on_postgres, replicaCount=0, journalJob="move")
        self.namespace.pod("job", "sfrelay-move").start().finish()

        org.publish(5)
        self.namespace.install("volume", config=on_postgres, replicaCount=2)
        pods = [self.namespace.pod("deployment").start().ready() for _ in range(2)]
        eventually("the rest arrives", lambda: len(set(received([old, *pods]))) == 25)
        self.assertEqual(len(received(pods)), 5)
        for pod in pods:
            journal = journal_of(pod)
            self.assertEqual((journal["engine"], journal["created"]), ("postgres", created))
