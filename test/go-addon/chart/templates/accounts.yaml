apiVersion: v1
kind: ServiceAccount
metadata: { name: harvester-vm-dhcp-controller }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: harvester-vm-dhcp-controller }
rules:
  - apiGroups: [network.harvesterhci.io]
    resources: [ippools, ippools/status]
    verbs: ['*']
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: harvester-vm-dhcp-controller }
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: harvester-vm-dhcp-controller
subjects:
  - kind: ServiceAccount
    name: harvester-vm-dhcp-controller
    namespace: harvester-system
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: harvester-vm-dhcp-controller-agent }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: harvester-vm-dhcp-controller-agent }
rules:
  - apiGroups: [network.harvesterhci.io]
    resources: [ippools, ippools/status]
    verbs: [get, watch, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: harvester-vm-dhcp-controller-agent }
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: harvester-vm-dhcp-controller-agent
subjects:
  - kind: ServiceAccount
    name: harvester-vm-dhcp-controller-agent
    namespace: harvester-system
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: harvester-vm-dhcp-controller-webhook }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: harvester-vm-dhcp-controller-webhook }
rules:
  - apiGroups: [network.harvesterhci.io]
    resources: [ippools, ippools/status]
    verbs: ['*']
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: harvester-vm-dhcp-controller-webhook }
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: harvester-vm-dhcp-controller-webhook
subjects:
  - kind: ServiceAccount
    name: harvester-vm-dhcp-controller-webhook
    namespace: harvester-system
