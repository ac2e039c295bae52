{{- if not .Values.serviceAccount.existing }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "tutti.name" . | quote }}
  labels: {{- include "tutti.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- end }}
