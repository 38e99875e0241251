apiVersion: v1
kind: ServiceAccount
metadata: { name: harvester-vm-dhcp-controller }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: harvester-vm-dhcp-controller }
rules:
  - apiGroups: [network.harvesterhci.io]
    resources:
      [ippools, ippools/status, virtualmachinenetworkconfigs, virtualmachinenetworkconfigs/status]
    verbs: ['*']
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, create, patch]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachines]
    verbs: [list]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: harvester-vm-dhcp-controller-lease-manager, namespace: kube-system }
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: harvester-vm-dhcp-controller-manage-leases, namespace: kube-system }
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: harvester-vm-dhcp-controller-lease-manager
subjects:
  - kind: ServiceAccount
    name: harvester-vm-dhcp-controller
    namespace: harvester-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: harvester-vm-dhcp-controller-pod-manager, namespace: harvester-system }
rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [get, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: harvester-vm-dhcp-controller-manage-pods, namespace: harvester-system }
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: harvester-vm-dhcp-controller-pod-manager
subjects:
  - kind: ServiceAccount
    name: harvester-vm-dhcp-controller
    namespace: harvester-system
