replicaCount: 1
image: { repository: rancher/harvester-vm-dhcp-controller, tag: '' }
agent:
  image: { repository: rancher/harvester-vm-dhcp-agent, tag: '' }
global: { standIns: /nowhere }
