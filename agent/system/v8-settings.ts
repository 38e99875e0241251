// Sizes V8 for a small process of which a cluster runs two per network. Set here, not on the
// command line, so that they apply however the program is started. main.ts imports this first.
//
// Flags that choose the collector's threads are not for here: V8 aborts if they change once it runs.
import { setFlagsFromString } from 'node:v8';

// A packet's objects die at once, so a larger young generation would only take up memory.
setFlagsFromString('--semi-space-growth-factor=1');
// Collect each replaced ledger soon, rather than let several pile up.
setFlagsFromString('--optimize-for-size');
// Replies are cut from this pool, and each new one is a call into the allocator.
Buffer.poolSize = 64 * 1024;
// The top-tier compiler costs 6 MB. From Node 24 there is a good middle tier; before it, none.
if (Number.parseInt(process.versions.node) >= 24) {
  setFlagsFromString('--no-turbofan');
  // Or the middle tier's code would stop counting its calls, and never move up in a storm.
  setFlagsFromString('--force-emit-interrupt-budget-checks');
}

/** With this many, the ledger is most of what a full collection goes through while replies wait. */
const MANY_LEASES = 2_000;

/** Call with each version of the pool. A large one gets some megabytes, for fewer collections. */
export function sizeHeapFor(leases: number): void {
  if (leases >= MANY_LEASES) setOnce('--no-optimize-for-size');
}

/** Replies in one second. No network of VMs needs this many but when thousands boot at once. */
const STORM = 6_000;

/** Call after each busy second. Only a storm repays the top-tier compiler's memory and time. */
export function compileFor(repliesPerSecond: number): void {
  if (repliesPerSecond >= STORM) setOnce('--turbofan');
}

const changed = new Set<string>();

function setOnce(flag: string): void {
  if (!changed.has(flag)) setFlagsFromString(flag);
  changed.add(flag);
}
