# The part of capture.ts's scene that the first release lacked: a pool with both families and DNS, and
# VMs that capture.ts then starts and edits, so that the ledger has each kind of hold.
apiVersion: v1
kind: List
items:
  - apiVersion: k8s.cni.cncf.io/v1
    kind: NetworkAttachmentDefinition
    metadata: { namespace: blue, name: net-60 }
    spec: { config: '{"cniVersion":"0.3.1","type":"bridge","bridge":"br-net-60","ipam":{}}' }
  - apiVersion: network.harvesterhci.io/v1alpha1
    kind: IPPool
    metadata: { namespace: blue, name: net-60 }
    spec:
      networkName: blue/net-60
      dnsServer: { zone: vm.lab.example, forward: true }
      ipv4Config:
        cidr: 192.168.60.0/24
        serverIP: 192.168.60.2
        router: 192.168.60.1
        pool:
          ranges:
            - { start: 192.168.60.50, end: 192.168.60.59, pinnedOnly: true }
            - { start: 192.168.60.101, end: 192.168.60.200 }
          exclude: [192.168.60.103, 192.168.60.160/29]
        reservations:
          - { ip: 192.168.60.6, mac: '02:00:00:00:60:06', name: printer }
          - { ip: 192.168.60.7, vm: mail, interface: nic-1 }
        dns: [192.168.60.53]
        leaseTime: 600
        sendHostname: true
        options: [{ code: 252, text: 'http://wpad.example/wpad.dat' }]
      ipv6Config:
        cidr: fd00:60::/64
        pool: { start: 'fd00:60::100', end: 'fd00:60::1ff' }
        reservations: [{ ip: 'fd00:60::6', mac: '02:00:00:00:60:06', name: printer }]
        dns: ['fd00:60::53']
        leaseTime: 600
  - apiVersion: network.harvesterhci.io/v1alpha1
    kind: VirtualMachineNetworkConfig
    metadata: { namespace: blue, name: storage }
    spec:
      vmName: nas
      networkConfigs:
        - networkName: net-60
          macAddress: '02:00:00:00:60:01'
          dhcp: { hostname: files, mtu: 9000 }
