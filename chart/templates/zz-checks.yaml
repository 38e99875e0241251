{{/* Helm renders in reverse order of file name, so these messages come before any other error. */}}

{{- if not .Values.prepareCluster }}
{{- fail "--reuse-values hides this chart's defaults behind those of the Go controller's chart: use --reset-then-reuse-values" }}
{{- end }}

{{- if .Release.IsUpgrade }}
{{- range $key, $image := dict "image" .Values.image "agent.image" .Values.agent.image }}
{{- if regexMatch "(^|/)rancher/harvester-vm-dhcp-(controller|agent)$" $image.repository }}
{{- fail (printf "%s.repository %s is the Go controller's image: set %s.repository and %s.tag to a vm-dhcp image" $key $image.repository $key $key) }}
{{- end }}
{{- end }}
{{- end }}
