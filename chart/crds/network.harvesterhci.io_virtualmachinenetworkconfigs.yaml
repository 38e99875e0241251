# Generated from shared/resources by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: virtualmachinenetworkconfigs.network.harvesterhci.io
spec:
  group: network.harvesterhci.io
  names:
    kind: VirtualMachineNetworkConfig
    listKind: VirtualMachineNetworkConfigList
    plural: virtualmachinenetworkconfigs
    singular: virtualmachinenetworkconfig
    shortNames:
      - vmnetcfg
      - vmnetcfgs
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: VMNAME
          type: string
          jsonPath: .spec.vmName
        - name: ALLOCATED
          type: string
          jsonPath: .status.conditions[?(@.type=='Allocated')].status
        - name: DISABLED
          type: string
          jsonPath: .status.conditions[?(@.type=='Disabled')].status
        - name: INSYNCED
          type: string
          jsonPath: .status.conditions[?(@.type=='InSynced')].status
        - name: AGE
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A VM's request for one fixed address on each of its NICs.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                vmName:
                  type: string
                  description: The VM's name. No such VM need exist.
                  maxLength: 253
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: vmName is immutable
                paused:
                  type: boolean
                  description: Give the addresses back until resumed.
                networkConfigs:
                  type: array
                  items:
                    type: object
                    properties:
                      networkName:
                        type: string
                        description: The NetworkAttachmentDefinition, as NAMESPACE/NAME or NAME.
                        maxLength: 64
                      macAddress:
                        type: string
                        description: The NIC's MAC address.
                        maxLength: 17
                      ipAddress:
                        type: string
                        description: "A pin: the address that the NIC must get."
                        format: ipv4
                    required:
                      - networkName
                      - macAddress
                  description: One entry for each NIC.
                  maxItems: 16
              required:
                - vmName
            status:
              type: object
              properties:
                networkConfigs:
                  type: array
                  items:
                    type: object
                    properties:
                      networkName:
                        type: string
                      macAddress:
                        type: string
                      allocatedIPAddress:
                        type: string
                      state:
                        type: string
                        description: Allocated, Pending, or Stale while being given back.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        description: True, False or Unknown.
                      reason:
                        type: string
                      message:
                        type: string
                      lastUpdateTime:
                        type: string
                      lastTransitionTime:
                        type: string
                    required:
                      - type
                      - status
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
