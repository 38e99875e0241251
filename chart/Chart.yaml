apiVersion: v2
# The Go add-on's name. Selectors derive from it and cannot change, so keeping it lets
# `helm upgrade` replace that release in place.
name: harvester-vm-dhcp-controller
description: Managed DHCP for KubeVirt and Harvester virtual machines
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [dhcp, ipam, kubevirt, harvester]
