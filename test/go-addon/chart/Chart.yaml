# A stand-in for the release that the Go add-on leaves on a cluster: its names, selectors, ports,
# rights and schemas. Its pods run ../programs in place of the Go code.
apiVersion: v2
name: harvester-vm-dhcp-controller
version: 1.8.1
