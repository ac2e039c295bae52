{{/* Short enough for a CronJob's name, with its part after it. */}}
{{- define "tutti.name" -}}
{{- if not (regexMatch "^[a-z][a-z0-9-]*$" .Release.Name) }}{{ fail "a release names a Service, so it must start with a letter and have no dot" }}{{ end -}}
{{- .Release.Name | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "tutti.selector" -}}
app.kubernetes.io/name: tutti
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tutti.labels" -}}
{{ include "tutti.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "tutti.secret" -}}
{{- .Values.existingSecret | default (include "tutti.name" .) | quote -}}
{{- end }}

{{- define "tutti.address" -}}
{{- .Values.coordinator.host | default (printf "%s-coordinator.%s.svc" (include "tutti.name" .) .Release.Namespace) }}:7171
{{- end }}

{{- define "tutti.results" -}}
{{- .Values.store.url | default "/store" | trimSuffix "/" }}/results
{{- end }}

{{/*
A Job, or on a schedule a CronJob. Takes root, part, labels and spec. A Job cannot be changed, so each revision has
its own.
*/}}
{{- define "tutti.job" -}}
{{- $run := .root.Values.run -}}
{{- $name := printf "%s-%s" (include "tutti.name" .root) .part -}}
{{- $labels := merge (include "tutti.labels" .root | fromYaml) (dict "app.kubernetes.io/component" .part) .labels -}}
apiVersion: batch/v1
{{- if $run.schedule }}
kind: CronJob
metadata:
  name: {{ $name }}
  labels: {{- include "tutti.labels" .root | nindent 4 }}
spec:
  schedule: {{ $run.schedule | quote }}
  {{- with $run.timeZone }}
  timeZone: {{ . | quote }}
  {{- end }}
  concurrencyPolicy: Forbid
  {{- /* A run that made up for a missed turn would start without its workers. */}}
  startingDeadlineSeconds: 60
  jobTemplate:
    metadata:
      labels: {{- toYaml $labels | nindent 8 }}
    spec: {{- .spec | nindent 6 }}
{{- else }}
kind: Job
metadata:
  name: {{ $name }}-{{ .root.Release.Revision }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .spec | nindent 2 }}
{{- end }}
{{- end }}

{{/* What every pod's spec has. Takes root, and own: the values of the coordinator or the workers. */}}
{{- define "tutti.pod" -}}
serviceAccountName: {{ .root.Values.serviceAccount.existing | default (include "tutti.name" .root) | quote }}
automountServiceAccountToken: false
{{- /* A Service named tutti would set variables that look like settings. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .root.Values.image.pullSecrets }}
nodeSelector: {{ toJson .own.nodeSelector }}
tolerations: {{ toJson .own.tolerations }}
{{- end }}

{{/* What every container has. Takes root, the image's suffix, and the settings that the chart decides. */}}
{{- define "tutti.container" -}}
{{- $values := .root.Values -}}
image: {{ printf "%s:%s%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) .suffix | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
startupProbe: {httpGet: {path: /live, port: 7172}, periodSeconds: 1, failureThreshold: 120}
livenessProbe: {httpGet: {path: /live, port: 7172}, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {httpGet: {path: /ready, port: 7172}, timeoutSeconds: 5, periodSeconds: 2}
{{- with $values.store.credentialsSecret }}
envFrom: [{secretRef: {name: {{ quote . }}}}]
{{- end }}
env:
  - name: JOB
    valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}
  {{- $fixed := dict "admin_listen" "0.0.0.0:7172" "instance_credentials" $values.store.instanceCredentials }}
  {{- range $key, $value := merge $fixed .settings ($values.settings | default dict) }}
  - name: TUTTI_{{ upper $key }}
    {{- /* Helm would print a million as 1e+06. */}}
    value: {{ ternary $value (toJson $value) (kindIs "string" $value) | replace "$" "$$" | quote }}
  {{- end }}
{{- end }}

{{/* The volumes that every pod has. Takes root, and the one key of the Secret that the pod may see. */}}
{{- define "tutti.volumes" -}}
- {name: scratch, emptyDir: {}}
- name: secret
  secret: {secretName: {{ include "tutti.secret" .root }}, defaultMode: 288, items: [{key: {{ .key }}, path: {{ .key }}}]}
{{- with .root.Values.store.credentialsSecret }}
- {name: credentials, secret: {secretName: {{ quote . }}, defaultMode: 288}}
{{- end }}
{{- end }}

{{- define "tutti.mounts" -}}
- {name: scratch, mountPath: /tmp}
- {name: secret, mountPath: /var/run/tutti, readOnly: true}
{{- if .Values.store.credentialsSecret }}
- {name: credentials, mountPath: /var/run/store, readOnly: true}
{{- end }}
{{- end }}
