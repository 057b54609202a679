# shellcheck shell=bash disable=SC2154
# Apache Kafka from its Maven artifacts, with plain, TLS, mutual TLS and SASL listeners.

from_maven() {
  need mvn
  mkdir "$2"
  cat >"$2/pom.xml" <<END
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>sfrelay</groupId><artifactId>test-broker</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>$1</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
END
  mvn --quiet --batch-mode --file "$2/pom.xml" dependency:copy-dependencies -DoutputDirectory=libs
}

prepare() {
  need java
  install_once kafka from_maven 4.4.0
  local plain controller tls mtls sasl jaas=org.apache.kafka.common.security
  read -r plain controller tls mtls sasl < <(free_ports 5)
  cat ../certs/server.key ../certs/server.pem >broker.pem
  cat >server.properties <<END
process.roles=broker,controller
node.id=1
log.dirs=data
listeners=PLAINTEXT://127.0.0.1:$plain,CONTROLLER://127.0.0.1:$controller,TLS://127.0.0.1:$tls,MTLS://127.0.0.1:$mtls,SASL://127.0.0.1:$sasl
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MTLS:SSL,SASL:SASL_SSL
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:$controller
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
ssl.keystore.type=PEM
ssl.keystore.location=broker.pem
ssl.truststore.type=PEM
ssl.truststore.location=../certs/ca.pem
listener.name.mtls.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.sasl.plain.sasl.jaas.config=$jaas.plain.PlainLoginModule required user_relay="secret";
listener.name.sasl.scram-sha-256.sasl.jaas.config=$jaas.scram.ScramLoginModule required;
listener.name.sasl.scram-sha-512.sasl.jaas.config=$jaas.scram.ScramLoginModule required;
listener.name.sasl.oauthbearer.sasl.jaas.config=$jaas.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
END
  java -XX:TieredStopAtLevel=1 -cp "$cache/kafka/libs/*" kafka.tools.StorageTool format \
    --cluster-id c2ZyZWxheS10ZXN0LWthZg --config server.properties \
    --add-scram 'SCRAM-SHA-256=[name=relay,password=secret]' \
    --add-scram 'SCRAM-SHA-512=[name=relay,password=secret]' >format.log 2>&1 || fail "$(<format.log)"
  cat >variables <<END
SFRELAY_TEST_KAFKA=127.0.0.1:$plain
SFRELAY_TEST_KAFKA_TLS=127.0.0.1:$tls
SFRELAY_TEST_KAFKA_MTLS=127.0.0.1:$mtls
SFRELAY_TEST_KAFKA_SASL=127.0.0.1:$sasl
SFRELAY_TEST_KAFKA_CONTROL='$PWD/control'
SFRELAY_TEST_CERTS='${PWD%/*}/certs'
END
}

start() {
  : >kafka.log
  launch kafka java -Xmx512m -cp "$cache/kafka/libs/*" kafka.Kafka server.properties
  await kafka grep -q 'Kafka Server started' kafka.log
}
