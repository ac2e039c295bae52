image:
  # Where you pushed the images of deploy/Dockerfile.
  repository: tutti
  # The chart's appVersion if empty. Workers with GPUs use this tag with "-cuda" after it.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

run:
  # One command, such as [run, --train, s3://audio/songs, --estimate, s3://audio/radio]. When it ends, so does
  # everything else. If empty, the cluster stands until it is uninstalled.
  args: []
  # Repeats the command on a cron schedule, such as "0 3 * * 1". It must not train.
  schedule: ""
  timeZone: ""
  # The run fails once it has had no worker for this long.
  patienceSeconds: 86400

store:
  # An s3://, gs:// or az:// prefix. If empty, the store is a volume, which only the coordinator mounts.
  url: ""
  volume:
    # If empty, a claim is made, which uninstalling keeps.
    existingClaim: ""
    size: 100Gi
    storageClass: ""
  # A Secret whose keys become variables, such as AWS_ACCESS_KEY_ID. It is also mounted at /var/run/store, for a
  # variable that names a file.
  credentialsSecret: ""
  # Asks the cloud's metadata service for credentials: GKE Workload Identity, EKS Pod Identity, or the node's own.
  instanceCredentials: false

serviceAccount:
  # If empty, one is made, with these annotations.
  existing: ""
  annotations: {}

# For every pod, such as {azure.workload.identity/use: "true"}.
podLabels: {}

# A Secret with the keys secrets.json and join. If empty, one is made, and upgrades keep it.
existingSecret: ""

# Tutti's settings for training and logs, such as {epochs: 50, log: debug}, for every pod.
settings:
  log_format: json

coordinator:
  # The host in the join string, if not the Service's name: for workers outside the cluster.
  host: ""
  hostNetwork: false
  serviceType: ClusterIP
  resources:
    requests: {cpu: 500m, memory: 1Gi}
  # For audio that a run reads from a volume.
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  tolerations: []

workers:
  replicas: 1
  # For each pod. With 0 they compute on the CPU.
  gpus: 1
  resources:
    requests: {cpu: "2", memory: 4Gi}
  # The Kueue LocalQueue that admits them.
  queue: ""
  # Crashes, of all pods together, before the Job fails. Evictions and pre-emptions do not count.
  backoffLimit: 50
  # A worker needs up to 20 s to checkpoint and leave.
  gracePeriodSeconds: 30
  # In a batch run, workers give up once they have had no coordinator for this long.
  patienceSeconds: 900
  nodeSelector: {}
  tolerations: []

serviceMonitor:
  enabled: false
  labels: {}
