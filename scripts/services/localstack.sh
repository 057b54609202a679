# shellcheck shell=bash disable=SC2154
# LocalStack as a plain process, for EventBridge, SQS and STS.

# Its events service needs a newer Python than many systems have.
from_pypi() {
  local folder=${*: -1}
  from_conda python=3.13 uv "$folder"
  "$folder/bin/python" -m venv "$folder/venv"
  "$folder/bin/uv" pip install --quiet --python "$folder/venv/bin/python" "${@:1:$#-1}"
}

prepare() {
  need curl
  install_once localstack from_pypi 'localstack-core[runtime]==4.14.0' 'cbor2<6' 'pyopenssl==25.3.0'
  free_ports 1 >port
  echo "SFRELAY_TEST_AWS=http://127.0.0.1:$(<port)" >variables
}

start() {
  local address
  address=127.0.0.1:$(<port)
  # The default gateway server binds every interface. The last four variables stop calls to the outside.
  launch localstack env GATEWAY_SERVER=hypercorn "GATEWAY_LISTEN=$address" "LOCALSTACK_HOST=$address" \
    SERVICES=events,sqs,s3,sts SQS_ENDPOINT_STRATEGY=path "FILESYSTEM_ROOT=$PWD/state" \
    DISABLE_EVENTS=1 SKIP_SSL_CERT_DOWNLOAD=1 DNS_ADDRESS=0 AWS_EC2_METADATA_DISABLED=true \
    "$cache/localstack/venv/bin/python" -m localstack.runtime.main
  await localstack curl --fail --noproxy '*' "http://$address/_localstack/health"
}
