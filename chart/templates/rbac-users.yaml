{{- if .Values.rbac.aggregate }}
# `edit` and `admin` get no more than `view`: whoever may write a pool can start a pod on any VLAN.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "vm-dhcp.fullname" . }}-view
  labels:
    {{- include "vm-dhcp.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [network.harvesterhci.io]
    resources: [ippools, ippoolhistories, virtualmachinenetworkconfigs]
    verbs: [get, list, watch]
{{- end }}
