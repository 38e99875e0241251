apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: ippools.network.harvesterhci.io }
spec:
  group: network.harvesterhci.io
  scope: Namespaced
  names: { kind: IPPool, plural: ippools, shortNames: [ippl, ippls] }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [networkName]
              properties:
                networkName:
                  type: string
                  maxLength: 64
                  x-kubernetes-validations: [{ rule: self == oldSelf }]
                paused: { type: boolean }
                ipv4Config:
                  type: object
                  required: [cidr, pool, serverIP]
                  x-kubernetes-validations: [{ rule: '!has(oldSelf.router) || has(self.router)' }]
                  properties:
                    cidr:
                      type: string
                      x-kubernetes-validations: [{ rule: self == oldSelf }]
                    serverIP:
                      type: string
                      format: ipv4
                      x-kubernetes-validations: [{ rule: self == oldSelf }]
                    router:
                      type: string
                      format: ipv4
                      x-kubernetes-validations: [{ rule: self == oldSelf }]
                    pool:
                      type: object
                      required: [start, end]
                      x-kubernetes-validations:
                        [{ rule: '!has(oldSelf.exclude) || has(self.exclude)' }]
                      properties:
                        start:
                          type: string
                          format: ipv4
                          x-kubernetes-validations: [{ rule: self == oldSelf }]
                        end:
                          type: string
                          format: ipv4
                          x-kubernetes-validations: [{ rule: self == oldSelf }]
                        exclude:
                          type: array
                          items: { type: string }
                          x-kubernetes-validations: [{ rule: self == oldSelf }]
                    dns: { type: array, maxItems: 3, items: { type: string } }
                    ntp: { type: array, maxItems: 4, items: { type: string } }
                    domainName: { type: string }
                    domainSearch: { type: array, items: { type: string } }
                    leaseTime: { type: integer }
            status:
              type: object
              properties:
                agentPodRef:
                  type: object
                  properties:
                    namespace: { type: string }
                    name: { type: string }
                    uid: { type: string }
                    image: { type: string }
                ipv4:
                  type: object
                  required: [used, available]
                  properties:
                    allocated: { type: object, additionalProperties: { type: string } }
                    used: { type: integer }
                    available: { type: integer }
                lastUpdate: { type: string, format: date-time }
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: { type: string }
                      status: { type: string }
                      reason: { type: string }
                      message: { type: string }
                      lastUpdateTime: { type: string }
                      lastTransitionTime: { type: string }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: virtualmachinenetworkconfigs.network.harvesterhci.io }
spec:
  group: network.harvesterhci.io
  scope: Namespaced
  names:
    kind: VirtualMachineNetworkConfig
    plural: virtualmachinenetworkconfigs
    shortNames: [vmnetcfg, vmnetcfgs]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [vmName]
              properties:
                vmName:
                  type: string
                  maxLength: 64
                  x-kubernetes-validations: [{ rule: self == oldSelf }]
                paused: { type: boolean }
                networkConfigs:
                  type: array
                  maxItems: 4
                  items:
                    type: object
                    required: [networkName, macAddress]
                    properties:
                      networkName: { type: string, maxLength: 64 }
                      macAddress: { type: string, maxLength: 17 }
                      ipAddress: { type: string, format: ipv4 }
            status:
              type: object
              properties:
                networkConfigs:
                  type: array
                  items:
                    type: object
                    properties:
                      networkName: { type: string }
                      macAddress: { type: string }
                      allocatedIPAddress: { type: string }
                      state: { type: string }
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: { type: string }
                      status: { type: string }
                      reason: { type: string }
                      message: { type: string }
                      lastUpdateTime: { type: string }
                      lastTransitionTime: { type: string }
