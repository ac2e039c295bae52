{{- if not (or .Values.store.url .Values.store.volume.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "tutti.name" . | quote }}
  labels: {{- include "tutti.labels" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ .Values.store.volume.size | quote }}}}
  {{- with .Values.store.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
