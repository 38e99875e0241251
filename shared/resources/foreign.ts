// The parts that are read of other projects' kinds.
import { resource } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/object.ts';

export interface VirtualMachine extends KubeObject {
  spec?: {
    template?: {
      spec?: {
        domain?: { devices?: { interfaces?: { name: string; macAddress?: string }[] } };
        networks?: { name: string; multus?: { networkName?: string } }[];
      };
    };
  };
}

/** A NetworkAttachmentDefinition. */
export interface Network extends KubeObject {
  /** `config` is the CNI configuration, as JSON. */
  spec?: { config?: string };
}

export const VIRTUAL_MACHINES = resource<VirtualMachine>('kubevirt.io/v1', 'VirtualMachine');

export const NETWORKS = resource<Network>(
  'k8s.cni.cncf.io/v1',
  'NetworkAttachmentDefinition',
  'network-attachment-definitions',
);
