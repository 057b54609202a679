# Redpanda, LocalStack and PostgreSQL, for trying the relay and for the service tests:
#
#   docker compose up --detach --wait
#   SFRELAY_TEST_KAFKA=127.0.0.1:9092 SFRELAY_TEST_AWS=http://127.0.0.1:4566 \
#   SFRELAY_TEST_POSTGRES=postgres://postgres:postgres@127.0.0.1:5432/postgres scripts/test-services
services:
  redpanda:
    image: redpandadata/redpanda:v25.1.1
    command:
      - redpanda
      - start
      - --mode=dev-container
      - --smp=1
      - --kafka-addr=0.0.0.0:9092
      - --advertise-kafka-addr=127.0.0.1:9092
      - --set=redpanda.auto_create_topics_enabled=false
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: [CMD, rpk, cluster, health, --exit-when-healthy]
      interval: 2s
      retries: 30

  localstack:
    image: localstack/localstack:4.14.0
    environment:
      SERVICES: events,sqs,s3,sts
      SQS_ENDPOINT_STRATEGY: path
      LOCALSTACK_HOST: 127.0.0.1:4566
      DISABLE_EVENTS: "1"
    ports: ["127.0.0.1:4566:4566"]

  postgres:
    image: postgres:15
    environment:
      POSTGRES_PASSWORD: postgres
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 2s
      retries: 30
