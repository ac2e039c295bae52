# Shared by the recipes, which are all called as: RECIPE PREFIX WORKDIR [COMMAND...]
# A recipe starts its servers in a private network namespace, prints the client's variables,
# runs COMMAND there (or waits for a signal), then stops what it started.
# WORKDIR must be new. Recipes nest and then share one namespace: s3-minio.sh P W1 slurm.sh /usr W2 ./test
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 PREFIX WORKDIR [COMMAND...]" >&2; exit 2; }
if [ "${RECIPE_NETNS:-}" != "$(readlink /proc/self/ns/net)" ]; then
  exec unshare --net bash -c 'RECIPE_NETNS=$(readlink /proc/self/ns/net) exec bash "$@"' - "$0" "$@"
fi
ip link set lo up
mkdir -p "$2"
PREFIX=$(realpath "$1") WORK=$(realpath "$2") COMMAND=("${@:3}") PIDS=() STARTED=$(date +%s%3N)
export PATH="$PREFIX/bin:$PREFIX/sbin:$PATH"

start() { # NAME COMMAND...
  "${@:2}" >"$WORK/$1.log" 2>&1 &
  PIDS=("$!" "${PIDS[@]}")
}
before_stop() { :; }
stop() { # Newest first; SIGKILL after 5 s.
  local pid
  before_stop || true
  for pid in "${PIDS[@]}"; do
    kill "$pid" 2>/dev/null || continue
    timeout 5 tail -s 0.1 --pid="$pid" -f /dev/null || kill -KILL "$pid" 2>/dev/null || true
    wait "$pid" 2>/dev/null || true
  done
}
trap stop EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

await() { # SECONDS COMMAND...
  local deadline=$((SECONDS + $1)) pid
  until "${@:2}" >"$WORK/await.out" 2>&1; do
    for pid in "${PIDS[@]}"; do kill -0 "$pid" 2>/dev/null || deadline=0; done
    if ((SECONDS >= deadline)); then
      echo "not ready: ${*:2}" >&2
      tail -n 8 "$WORK/await.out" "$WORK"/*.log >&2
      exit 1
    fi
    sleep 0.2
  done
}
ready() { # VARIABLE...
  local name
  for name; do printf 'export %s=%q\n' "$name" "${!name}"; done
  echo "# $(basename "$0") ready in $(($(date +%s%3N) - STARTED)) ms"
  if ((${#COMMAND[@]})); then
    env --default-signal=INT,QUIT "${COMMAND[@]}" <&0 & # In the background, so that traps run at once.
    PIDS=("$!" "${PIDS[@]}")
    wait "$!"
  else
    echo "# join with: nsenter --target ${RECIPE_HOST_PID:-$$} --net"
    wait -n "${PIDS[@]}"
  fi
}
s3_client() { # PORT
  unset AWS_SESSION_TOKEN AWS_PROFILE
  export AWS_ENDPOINT_URL="http://127.0.0.1:$1" AWS_ACCESS_KEY_ID=test-access AWS_SECRET_ACCESS_KEY=test-secret \
    AWS_REGION=us-east-1 AWS_ALLOW_HTTP=true AWS_EC2_METADATA_DISABLED=true S3_BUCKET=checkpoints
  S3_VARIABLES=(AWS_ENDPOINT_URL AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_REGION AWS_ALLOW_HTTP AWS_EC2_METADATA_DISABLED S3_BUCKET)
}
s3() { # METHOD PATH [CURL OPTION...]
  curl -fsS -m 10 --noproxy '*' --aws-sigv4 "aws:amz:$AWS_REGION:s3" -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
    -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -X "$1" "$AWS_ENDPOINT_URL/$2" "${@:3}"
}
export -f s3
s3_ready() { # An open port is not enough: wait for a stored object. WORKDIR must be fresh.
  await 60 s3 PUT "$S3_BUCKET"
  await 60 s3 PUT "$S3_BUCKET/ready" --data-binary ok -H 'content-type: text/plain'
  s3 DELETE "$S3_BUCKET/ready"
  ready "${S3_VARIABLES[@]}"
}
