# shellcheck shell=bash disable=SC2154
# A Kubernetes API server, with helm and kubectl. There is no kubelet, so no pod runs.

programs=$cache/kubernetes/bin

install_programs() {
  install_once kubernetes from_conda kubernetes-helm kubernetes-server kubernetes-client etcd
}

prepare() {
  install_programs
  free_ports 3 >ports
  local api token
  read -r api _ <ports
  token=$(openssl rand -hex 16)
  (
    umask 077
    openssl genrsa -out accounts.key 2048 2>/dev/null
    echo "$token,admin,1,system:masters" >tokens.csv
    cat >kubeconfig <<END
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:$api", certificate-authority: ../certs/ca.pem}}]
users: [{name: admin, user: {token: "$token"}}]
END
  )
  cat >variables <<END
SFRELAY_TEST_KUBECONFIG='$PWD/kubeconfig'
PATH='$programs':\$PATH
END
}

start() {
  local api client peer
  read -r api client peer <ports
  launch etcd "$programs/etcd" --data-dir data --unsafe-no-fsync \
    --listen-client-urls "http://127.0.0.1:$client" --advertise-client-urls "http://127.0.0.1:$client" \
    --listen-peer-urls "http://127.0.0.1:$peer" --initial-advertise-peer-urls "http://127.0.0.1:$peer" \
    --initial-cluster "default=http://127.0.0.1:$peer"
  launch apiserver "$programs/kube-apiserver" --etcd-servers "http://127.0.0.1:$client" \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$api" --endpoint-reconciler-type none \
    --tls-cert-file ../certs/server.pem --tls-private-key-file ../certs/server.key \
    --token-auth-file tokens.csv --authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/24 \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --service-account-issuer https://kubernetes.default.svc
  await apiserver "$programs/kubectl" --kubeconfig kubeconfig get --raw /readyz
}
