#!/bin/bash
# PID 1 of a node, in its own network, mount, PID, UTS, IPC and cgroup namespaces.
# Usage: init.sh NAME DIRECTORY ADDRESS IMAGES [CGROUP_V1_CONTROLLERS...]
set -eu
name=$1 directory=$2 address=$3 images=$4
shift 4

hostname "$name"
mount -t sysfs sysfs /sys
if (($# > 0)); then
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for controllers; do
    mkdir "/sys/fs/cgroup/${controllers#name=}"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
  done
else
  # A v2 cgroup hands its controllers down only once it holds no process itself.
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  mkdir /sys/fs/cgroup/init
  echo 0 >/sys/fs/cgroup/init/cgroup.procs
  sed -E 's/\w+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
fi

mount -t tmpfs -o mode=755 tmpfs /run
mount --bind "$directory/lib" /var/lib
mount --bind "$directory/log" /var/log

# The kubelet writes these machine-wide settings when they differ. It gets private files instead.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
mount --make-rshared /

containerd --config "$directory/containerd.toml" &>>/var/log/containerd.log &
until [[ -S /run/containerd/containerd.sock ]]; do
  kill -0 $!
  sleep 0.1
done
if [[ ! -e /var/lib/images-imported ]]; then
  ctr --namespace k8s.io images import "$images" >>/var/log/containerd.log
  touch /var/lib/images-imported
fi

# The zeros keep it from changing the machine's connection tracking.
kube-proxy --kubeconfig "$directory/kube-proxy.kubeconfig" --proxy-mode nftables --oom-score-adj 0 \
  --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 \
  --conntrack-tcp-timeout-close-wait 0 &>>/var/log/kube-proxy.log &

echo booted
while true; do
  kubelet --config "$directory/kubelet.json" --kubeconfig "$directory/kubelet.kubeconfig" \
    --node-ip "$address" &>>/var/log/kubelet.log &
  echo $! >"$directory/kubelet.pid"
  wait $! || true
  sleep 1
  while [[ -e $directory/kubelet.off ]]; do sleep 0.2; done
done
