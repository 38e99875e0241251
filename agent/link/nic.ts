// The one NIC that the agent serves on: reads its state, and changes it until it is as wanted.
import { messageOf } from '../../shared/errors.ts';
import type { Logger } from '../../shared/log.ts';
import { runCommand } from '../system/command.ts';
import { changeNetwork, readNetwork, type NetworkState } from './iproute.ts';
import { planNetwork, type WantedNetwork } from './network-plan.ts';

/** One round removes the old address and one adds the new. The third is for a change made meanwhile. */
const MAX_ROUNDS = 3;

export class Nic {
  readonly #name: string;
  readonly #log: Logger;
  #seenIndex: number | undefined;

  constructor(name: string, log: Logger) {
    this.#name = name;
    this.#log = log;
  }

  read(): Promise<NetworkState> {
    return readNetwork(this.#name);
  }

  /** A NIC that arrives down is brought up. One that somebody takes down later is left down. */
  async readAndBringUp(): Promise<NetworkState> {
    const state = await this.read();
    const raise = state.nic && !state.nic.up && state.nic.index !== this.#seenIndex;
    if (raise) await changeNetwork([`link set dev ${this.#name} up`]);
    this.#seenIndex = state.nic?.index;
    return raise ? this.read() : state;
  }

  /** Left to offload, a reply leaves a veth with an unfinished checksum, which BSD guests drop. */
  async finishChecksumsInSoftware(): Promise<void> {
    await runCommand('ethtool', ['-K', this.#name, 'tx', 'off']).catch((error: unknown) =>
      this.#log.warn(`cannot turn off checksum offload on ${this.#name}: ${messageOf(error)}`),
    );
  }

  /** A reply to an address that ignores ARP waits in its socket's buffer, which all guests share. */
  async shortenArpQueue(): Promise<void> {
    await changeNetwork([`ntable change name arp_cache dev ${this.#name} queue 3`]).catch(
      (error: unknown) =>
        this.#log.warn(`cannot shorten the ARP queue of ${this.#name}: ${messageOf(error)}`),
    );
  }

  /** `known` saves reading the state. Resolves to the state that results. */
  async configure(wanted: WantedNetwork, known?: NetworkState): Promise<NetworkState> {
    let state = known ?? (await this.read());
    for (let round = 1; ; round++) {
      const commands = planNetwork(state, this.#name, wanted);
      if (commands.length === 0) return state;
      if (round > MAX_ROUNDS) throw new Error(`"ip ${commands[0]}" has no lasting effect`);
      this.#log.debug({ commands }, 'changing the network');
      await changeNetwork(commands);
      state = await this.read();
    }
  }
}
