{{- $labels := include "vm-dhcp.labels" . | fromYaml }}
{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "vm-dhcp.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- merge dict .Values.serviceMonitor.labels $labels | include "vm-dhcp.strings" | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "vm-dhcp.selector" . | nindent 6 }}
  endpoints:
    - { port: metrics, path: /metrics, interval: {{ .Values.serviceMonitor.interval }} }
{{- end }}
{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "vm-dhcp.fullname" . }}-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- merge dict .Values.podMonitor.labels $labels | include "vm-dhcp.strings" | nindent 4 }}
spec:
  namespaceSelector:
    matchNames: [{{ include "vm-dhcp.agentNamespace" . | quote }}]
  selector:
    matchLabels:
      network.harvesterhci.io/vm-dhcp-controller: agent
  podMetricsEndpoints:
    - { port: metrics, path: /metrics, interval: {{ .Values.podMonitor.interval }} }
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "vm-dhcp.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- merge dict .Values.prometheusRule.labels $labels | include "vm-dhcp.strings" | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "docs/troubleshooting.md" .Values.prometheusRule.runbookUrl | nindent 2 }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "vm-dhcp.fullname" . }}-dashboard
  namespace: {{ .Values.grafanaDashboard.namespace | default .Release.Namespace }}
  labels: {{- merge dict .Values.grafanaDashboard.labels $labels | include "vm-dhcp.strings" | nindent 4 }}
data:
  vm-dhcp.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
