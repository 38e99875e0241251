apiVersion: apps/v1
kind: Deployment
metadata: { name: harvester-vm-dhcp-controller }
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: harvester-vm-dhcp-controller
      app.kubernetes.io/instance: harvester-vm-dhcp-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: harvester-vm-dhcp-controller
        app.kubernetes.io/instance: harvester-vm-dhcp-controller
    spec:
      serviceAccountName: harvester-vm-dhcp-controller
      volumes: [{ name: go, hostPath: { path: '{{ .Values.global.standIns }}' } }]
      containers:
        - name: harvester-vm-dhcp-controller
          image: '{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.Version }}'
          command: [node, /go/programs/controller.ts]
          env:
            - {
                name: AGENT_IMAGE,
                value: '{{ .Values.agent.image.repository }}:{{ .Values.agent.image.tag }}',
              }
            - { name: AGENT_ACCOUNT, value: harvester-vm-dhcp-controller-agent }
            - { name: STAND_INS, value: '{{ .Values.global.standIns }}' }
            - {
                name: NODE_EXTRA_CA_CERTS,
                value: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt,
              }
          volumeMounts: [{ name: go, mountPath: /go, readOnly: true }]
          ports: [{ name: metrics, containerPort: 8080 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: harvester-vm-dhcp-controller-webhook }
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: harvester-vm-dhcp-controller-webhook
      app.kubernetes.io/instance: harvester-vm-dhcp-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: harvester-vm-dhcp-controller-webhook
        app.kubernetes.io/instance: harvester-vm-dhcp-controller
    spec:
      serviceAccountName: harvester-vm-dhcp-controller-webhook
      terminationGracePeriodSeconds: 1
      containers:
        - name: harvester-vm-dhcp-controller
          image: '{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.Version }}'
          command: [sleep, infinity]
          ports: [{ name: https, containerPort: 8443 }]
---
apiVersion: v1
kind: Service
metadata: { name: harvester-vm-dhcp-controller }
spec:
  selector:
    app.kubernetes.io/name: harvester-vm-dhcp-controller
    app.kubernetes.io/instance: harvester-vm-dhcp-controller
  ports: [{ name: metrics, port: 8080, targetPort: metrics }]
---
apiVersion: v1
kind: Service
metadata: { name: harvester-vm-dhcp-controller-webhook }
spec:
  selector:
    app.kubernetes.io/name: harvester-vm-dhcp-controller-webhook
    app.kubernetes.io/instance: harvester-vm-dhcp-controller
  ports: [{ name: https, port: 443, targetPort: 8443 }]
