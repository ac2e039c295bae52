{{- if not .Values.existingSecret }}
{{- $secrets := dig "data" "secrets.json" "" (lookup "v1" "Secret" .Release.Namespace (include "tutti.name" .)) | b64dec }}
{{- if not $secrets }}
{{- $made := genSelfSignedCert "tutti" nil (list "tutti") 36500 }}
{{- $secrets = dict "token" (randAlphaNum 32) "certificate" $made.Cert "key" $made.Key | toJson }}
{{- end }}
{{- $known := fromJson $secrets }}
{{- $fingerprint := regexReplaceAll "-----[A-Z ]+-----|\\s" $known.certificate "" | b64dec | sha256sum }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "tutti.secret" . }}
  labels: {{- include "tutti.labels" . | nindent 4 }}
data:
  secrets.json: {{ b64enc $secrets }}
  join: {{ printf "tutti://%s@%s/%s" $known.token (include "tutti.address" .) $fingerprint | b64enc }}
{{- end }}
