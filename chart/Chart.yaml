apiVersion: v2
# The Go add-on's name. Selectors derive from it and cannot change, so keeping it lets
# `helm upgrade` replace that release in place.
name: harvester-vm-dhcp-controller
description: Managed DHCP for KubeVirt and Harvester virtual machines
type: application
version: 0.1.0
appVersion: 0.1.0
# The ValidatingAdmissionPolicy needs it. The suffix admits versions such as 1.30.4-eks.
kubeVersion: '>=1.30.0-0'
annotations:
  # What the default image repositories begin with. A template cannot read the default values.
  network.harvesterhci.io/image-prefix: ''
keywords: [dhcp, ipam, kubevirt, harvester]
