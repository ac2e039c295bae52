#!/usr/bin/env bash
# The control plane plus a scheduler and one real node. It has no Services, DNS or resource limits.
# conda-forge: as k8s-control-plane.sh, and kubernetes-node. Debian: containerd runc containernetworking-plugins.
# Usage: IMAGES="/abs/pause.tar /abs/app.tar" k8s-node.sh PREFIX WORKDIR [COMMAND...]   (pause is localhost/pause:test)
# Everything, COMMAND too, runs as an unprivileged host uid, which must be able to read PREFIX, IMAGES and these
# scripts. Never map root to root: kubelet would then rewrite the machine's vm.* and kernel.* sysctls.
# This recipe makes a new network namespace, so it must be the outermost one. It hides /run, /var/lib and /var/log.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 PREFIX WORKDIR [COMMAND...]" >&2; exit 2; }
self=$(realpath "$0") host_uid=1000000
case ${NODE_STAGE:-outside} in
outside)
  : "${IMAGES:?image archives to import}"
  mkdir "$2"
  chown "$host_uid:$host_uid" "$2"
  unshare --user sleep infinity &
  holder=$!
  trap 'kill -KILL $holder ${inner:-} 2>/dev/null || true' EXIT
  trap 'exit 143' INT TERM
  while [ "/proc/$holder/ns/user" -ef /proc/self/ns/user ]; do sleep 0.05; done
  for map in uid_map gid_map; do echo "0 $host_uid 65536" >"/proc/$holder/$map"; done
  # When this PID namespace's first process ends, the kernel ends every shim and container too.
  (
    export NODE_STAGE=inside RECIPE_HOST_PID=$BASHPID
    exec nsenter --user --target "$holder" unshare --net --mount --uts --ipc --cgroup --pid --mount-proc \
      --kill-child bash "$self" "$(realpath "$1")" "$(realpath "$2")" "${@:3}"
  ) &
  inner=$!
  wait "$inner"
  exit ;;
inside)
  for dir in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$dir"; done
  mount --make-rshared /
  RECIPE_NETNS=$(readlink /proc/self/ns/net) HOME=$2 NODE_STAGE=node \
    exec "$(dirname "$self")/k8s-control-plane.sh" "$1" "$2" "$self" "$@" ;;
esac
unset NODE_STAGE
. "$(dirname "$self")/lib.sh"
ip address replace 192.0.2.1/32 dev lo # kubelet refuses 127.0.0.1 as the node's address.
mkdir -p "$WORK/cni"
cat >"$WORK/cni/pods.conflist" <<JSON
{"cniVersion": "0.3.1", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "198.51.100.0/24", "routes": [{"dst": "192.0.2.1/32"}]}}
]}
JSON
cat >"$WORK/containerd.toml" <<TOML
version = 2
root = "$WORK/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$WORK/cni" }
TOML
cat >"$WORK/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: $WORK/flexvolume
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
YAML
start scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
start containerd containerd --config "$WORK/containerd.toml"
await 30 ctr --connect-timeout 1s version
for image in $IMAGES; do ctr --namespace k8s.io images import "$image" >/dev/null; done
start kubelet kubelet --config "$WORK/kubelet.yaml" --kubeconfig "$KUBECONFIG" --root-dir "$WORK/kubelet" \
  --hostname-override node1 --node-ip 192.0.2.1
await 60 kubectl wait --for=condition=Ready node/node1 --timeout=1s
ready
