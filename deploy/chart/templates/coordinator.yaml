{{- define "tutti.coordinator" -}}
{{- $own := .Values.coordinator -}}
{{- $args := .Values.run.args -}}
{{- $settings := dict "store" (.Values.store.url | default "/store") "secrets" "/var/run/tutti/secrets.json" -}}
{{- $_ := set $settings "advertise" (include "tutti.address" .) -}}
{{- if $args }}{{ $_ := set $settings "patience_seconds" .Values.run.patienceSeconds }}{{ end -}}
metadata:
  labels:
    {{- include "tutti.labels" . | nindent 4 }}
    app.kubernetes.io/component: coordinator
    {{- with .Values.podLabels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- include "tutti.pod" (dict "root" . "own" $own) | nindent 2 }}
  restartPolicy: {{ empty $args | ternary "Always" "Never" }}
  hostNetwork: {{ $own.hostNetwork }}
  dnsPolicy: {{ $own.hostNetwork | ternary "ClusterFirstWithHostNet" "ClusterFirst" }}
  containers:
    - name: tutti
      {{- include "tutti.container" (dict "root" . "suffix" "" "settings" $settings) | nindent 6 }}
      args:
        - coordinator
        {{- if $args }}
        - --
        {{- $out := false }}
        {{- $before := "" }}
        {{- range $args }}
        {{- $word := ternary . (toJson .) (kindIs "string" .) }}
        {{- $flag := printf "%s=%s" $before $word | regexFind "(^|=)--(out|export)=.+" | trimPrefix "=" }}
        {{- if and $flag (not (regexMatch "^--[a-z]+=(/|-(=|$)|[a-z0-9]+://)" $flag)) }}
        {{- fail (printf "run.args: %s would be lost with the pod; leave it out, or give a URL or a volume's full path" $flag) }}
        {{- end }}
        {{- $out = or $out (hasPrefix "--out" $flag) }}
        {{- $before = $word }}
        - {{ $word | replace "$" "$$" | quote }}
        {{- end }}
        {{- $place := dict "run" "$(JOB)" "study" "$(JOB)" "report" "$(JOB)/report.html" }}
        {{- if and (not $out) (hasKey $place (first $args | toString)) }}
        - {{ printf "--out=%s/%s" (include "tutti.results" .) (get $place (first $args)) | quote }}
        {{- end }}
        {{- end }}
      ports:
        - {name: grpc, containerPort: 7171}
        - {name: admin, containerPort: 7172}
      resources: {{ toJson $own.resources }}
      volumeMounts:
        {{- include "tutti.mounts" . | nindent 8 }}
        {{- if not .Values.store.url }}
        - {name: store, mountPath: /store}
        {{- end }}
        {{- range $own.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    {{- include "tutti.volumes" (dict "root" . "key" "secrets.json") | nindent 4 }}
    {{- if not .Values.store.url }}
    - name: store
      persistentVolumeClaim:
        claimName: {{ .Values.store.volume.existingClaim | default (include "tutti.name" .) | quote }}
    {{- end }}
    {{- range $own.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

{{- define "tutti.run" -}}
backoffLimit: 6
podReplacementPolicy: Failed
podFailurePolicy:
  rules:
    - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
    - {action: Ignore, onExitCodes: {operator: In, values: [75]}}
    {{- /* The command's own statuses are final. Only a crash is tried again. */}}
    - {action: FailJob, onExitCodes: {operator: In, values: [1, 2, 3]}}
template: {{- include "tutti.coordinator" . | nindent 2 }}
{{- end }}

{{- if .Values.run.schedule }}
{{- if or (empty .Values.run.args) (regexMatch "^(train|retrain|study) | --train[ =]" (join " " .Values.run.args)) }}
{{- fail "run.schedule needs run.args that use an ensemble that exists, such as [run, --ensemble, NAME, --estimate, SOURCE]" }}
{{- end }}
{{- end }}
{{- if .Values.run.args }}
{{- if first .Values.run.args | toString | hasPrefix "-" }}{{ fail "run.args must start with the command, before its flags" }}{{ end }}
{{ include "tutti.job" (dict "root" . "part" "run" "labels" dict "spec" (include "tutti.run" .)) }}
{{- else }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tutti.name" . }}-coordinator
  labels: {{- include "tutti.labels" . | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "tutti.selector" . | nindent 6 }}
      app.kubernetes.io/component: coordinator
  template: {{- include "tutti.coordinator" . | nindent 4 }}
{{- end }}
