{{- range $part, $port := dict "coordinator" "grpc" "metrics" "admin" }}
{{- if or (eq $part "coordinator") $.Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tutti.name" $ }}-{{ $part }}
  labels: {{- include "tutti.labels" $ | nindent 4 }}
spec:
  {{- /* The metrics need no token, so they never leave the cluster. */}}
  type: {{ eq $part "coordinator" | ternary $.Values.coordinator.serviceType "ClusterIP" }}
  selector:
    {{- include "tutti.selector" $ | nindent 4 }}
    app.kubernetes.io/component: coordinator
  ports: [{name: {{ $port }}, port: {{ eq $port "grpc" | ternary 7171 7172 }}, targetPort: {{ $port }}}]
{{- end }}
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "tutti.name" . | quote }}
  labels: {{- merge (include "tutti.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "tutti.selector" . | nindent 6 }}
  endpoints: [{port: admin}]
{{- end }}
