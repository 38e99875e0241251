{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "vm-dhcp.serviceAccount" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "vm-dhcp.labels" . | nindent 4 }}
  annotations: {{- include "vm-dhcp.strings" .Values.serviceAccount.annotations | nindent 4 }}
automountServiceAccountToken: {{ .Values.serviceAccount.automount }}
{{- end }}
