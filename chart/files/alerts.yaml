groups:
  - name: vm-dhcp
    rules:
      - alert: VmDhcpPoolNearlyFull
        expr: |
          max by (ippool) (vmdhcpcontroller_ippool_used)
            / max by (ippool) (vmdhcpcontroller_ippool_used + vmdhcpcontroller_ippool_available)
            >= 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: IPPool {{ $labels.ippool }} is {{ $value | humanizePercentage }} full.
          runbook_url: docs/troubleshooting.md#a-pool-is-full-or-nearly-full

      - alert: VmDhcpNoAgent
        expr: |
          max by (ippool) (vmdhcpcontroller_ippool_agents_ready) == 0
            and max by (ippool) (vmdhcpcontroller_ippool_agents_desired) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: IPPool {{ $labels.ippool }} has no ready agent, so its VMs get no address.
          runbook_url: docs/troubleshooting.md#a-pool-has-no-ready-agent

      # A pool on a network that only one node carries wants one agent, and does not alert.
      - alert: VmDhcpNoRedundancy
        expr: |
          max by (ippool) (vmdhcpcontroller_ippool_agents_ready) == 1
            and max by (ippool) (vmdhcpcontroller_ippool_agents_desired) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: IPPool {{ $labels.ippool }} is served by one agent only.
          runbook_url: docs/troubleshooting.md#a-pool-has-only-one-agent

      - alert: VmDhcpAgentStale
        expr: max by (ippool, pod) (vmdhcpagent_api_contact_age_seconds) > 60
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Agent {{ $labels.pod }} of IPPool {{ $labels.ippool }} cannot reach the API server.
          runbook_url: docs/troubleshooting.md#an-agent-is-stale

      # Both replicas hear each DECLINE, hence max and not sum.
      - alert: VmDhcpAddressConflict
        expr: max by (ippool) (increase(vmdhcpagent_address_conflicts_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A VM found its address from IPPool {{ $labels.ippool }} in use by another host.
          runbook_url: docs/troubleshooting.md#a-guest-declines-its-address

      - alert: VmDhcpNoLeader
        expr: absent(vmdhcpcontroller_leader == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No vm-dhcp controller is leading, so new VMs get no address.
          runbook_url: docs/troubleshooting.md#no-controller-is-leading
