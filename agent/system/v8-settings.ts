// Sizes V8 for a small process of which a cluster runs two per network. Set here, not on the
// command line, so that they apply however the program is started. main.ts imports this first.
import { setFlagsFromString } from 'node:v8';

// A packet's objects die at once, so a larger young generation would only take up memory.
setFlagsFromString('--semi-space-growth-factor=1');
// Collect each replaced ledger soon, rather than let several pile up.
setFlagsFromString('--optimize-for-size');
// Replies are cut from this pool, and each new one is a call into the allocator.
Buffer.poolSize = 64 * 1024;
// The top-tier compiler costs 7 MB. From Node 24 there is a good middle tier; before it, none.
if (Number.parseInt(process.versions.node) >= 24) setFlagsFromString('--no-turbofan');
