// Limits that the CRD and the checks share. They stand apart so that agents need not load the schema.
export const MAX_RANGES = 256;
export const MAX_RESERVATIONS = 5_000;
export const MAX_ADDITIONAL_NETWORKS = 64;
export const MAX_ALLOWED_NAMESPACES = 1_000;
export const MAX_NICS = 16;
export const MAX_NETWORK_NAME = 64;

/** What KubeVirt allows. */
export const INTERFACE_NAME = /^[A-Za-z0-9_-]{1,253}$/;
