# A stand-in for the release that the Go add-on leaves on a cluster: its names, selectors, ports and
# schemas, as of its chart 1.5. Its pods run no Go code.
apiVersion: v2
name: harvester-vm-dhcp-controller
version: 1.5.0
