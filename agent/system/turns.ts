import { setImmediate } from 'node:timers/promises';

/** Node reads up to 32 packets from a socket in each turn of its loop. */
const TURNS_FOR_A_BACKLOG = 8;

/** Lets waiting packets in. If there are none, it takes next to no time. */
export async function letPacketsIn(): Promise<void> {
  for (let turn = 0; turn < TURNS_FOR_A_BACKLOG; turn++) await setImmediate();
}
