// Limits that the CRD and the checks share. They stand apart so that agents need not load the schema.
export const MAX_RANGES = 256;
export const MAX_RESERVATIONS = 5_000;
export const MAX_ADDITIONAL_NETWORKS = 64;
export const MAX_ALLOWED_NAMESPACES = 1_000;
