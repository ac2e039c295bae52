{{- define "tutti.workers" -}}
{{- $own := .Values.workers -}}
{{- $gpus := gt (int $own.gpus) 0 -}}
{{- /* With "auto", a broken driver would leave a GPU's pod computing on its CPU. */ -}}
{{- $settings := dict "device" ($gpus | ternary "cuda" "cpu") "join_file" "/var/run/tutti/join" -}}
{{- if .Values.run.args }}{{ $_ := set $settings "patience_seconds" $own.patienceSeconds }}{{ end -}}
{{- $resources := $own.resources | default dict | deepCopy -}}
{{- if $gpus }}{{ $_ := merge $resources (dict "limits" (dict "nvidia.com/gpu" $own.gpus)) }}{{ end -}}
completionMode: Indexed
completions: {{ $own.replicas | int }}
parallelism: {{ $own.replicas | int }}
backoffLimit: {{ $own.backoffLimit | int }}
podReplacementPolicy: Failed
podFailurePolicy:
  rules:
    - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
    - {action: Ignore, onExitCodes: {operator: In, values: [75]}}
    - {action: FailJob, onExitCodes: {operator: In, values: [2]}}
{{- /* A worker succeeds only when the run has ended, and then any that still waits for a GPU must go too. */}}
successPolicy: {rules: [{succeededCount: 1}]}
template:
  metadata:
    labels:
      {{- include "tutti.labels" . | nindent 6 }}
      app.kubernetes.io/component: workers
      {{- with .Values.podLabels }}{{ toYaml . | nindent 6 }}{{ end }}
  spec:
    {{- include "tutti.pod" (dict "root" . "own" $own) | nindent 4 }}
    restartPolicy: Never
    terminationGracePeriodSeconds: {{ $own.gracePeriodSeconds | int }}
    containers:
      - name: tutti
        {{- include "tutti.container" (dict "root" . "suffix" ($gpus | ternary "-cuda" "") "settings" $settings) | nindent 8 }}
        args: [worker]
        resources: {{ toJson $resources }}
        volumeMounts: {{- include "tutti.mounts" . | nindent 10 }}
    volumes: {{- include "tutti.volumes" (dict "root" . "key" "join") | nindent 6 }}
{{- end }}

{{- if .Values.workers.replicas }}
{{- $labels := dict }}
{{- with .Values.workers.queue }}{{ $labels = dict "kueue.x-k8s.io/queue-name" . }}{{ end }}
{{ include "tutti.job" (dict "root" . "part" "workers" "labels" $labels "spec" (include "tutti.workers" .)) }}
{{- end }}
