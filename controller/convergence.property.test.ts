// Random creates, edits and deletes, against caches that lag, writes that fail, and crashes.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CONFIGS } from '../shared/resources/config.ts';
import { NETWORKS } from '../shared/resources/foreign.ts';
import { IPPOOLS } from '../shared/resources/ippool.ts';
import { Incarnation, Storage } from '../test/model/world.ts';

const [POOLS, CONFS, NETS] = [IPPOOLS.plural, CONFIGS.plural, NETWORKS.plural];
const ip = (host) => `10.0.0.${host}`;
const FIRST = 10;

const name = fc.constantFrom('a', 'b', 'c', 'd', 'e');
const host = fc.integer({ min: FIRST, max: FIRST + 5 });
const choice = fc.nat(7);
/** Most NICs have a MAC of their own config's, and some share one with any config. */
const nics = fc.uniqueArray(
  fc.record({
    slot: fc.constantFrom(0, 0, 1, 1, 'shared'),
    pin: fc.option(host, { freq: 2, nil: undefined }),
  }),
  { maxLength: 2, selector: ({ slot }) => slot },
);
const SHARED_MAC = '02:00:00:00:00:00';
const macOf = (config, slot) =>
  slot === 'shared' ? SHARED_MAC : `02:00:00:00:0${config}:0${slot}`;

const step = (weight, act, fields = {}) => ({
  weight,
  arbitrary: fc.record({ act: fc.constant(act), ...fields }),
});
const steps = fc.array(
  fc.oneof(
    step(8, 'write', { name, nics }),
    step(2, 'pause', { name, paused: fc.boolean() }),
    step(2, 'delete', { name }),
    step(1, 'editRange', {
      end: fc.oneof(host, fc.constant(255)),
      exclude: fc.array(host, { maxLength: 1 }),
    }),
    step(1, 'pausePool', { paused: fc.constantFrom(true, false, false) }),
    step(12, 'deliver', {
      plural: fc.constantFrom(POOLS, CONFS, CONFS),
      most: fc.integer({ min: 1, max: 4 }),
    }),
    step(20, 'work', { choice }),
    step(20, 'settle', {
      choice,
      fate: fc.constantFrom('lands', 'lands', 'lands', 'fails', 'lost'),
    }),
    step(4, 'hurry', { rounds: fc.integer({ min: 1, max: 30 }) }),
    step(1, 'crash', { losesLedger: fc.boolean() }),
    step(1, 'settleLate'),
    step(1, 'wait', { ms: fc.constantFrom(1_000, 6 * 60_000) }),
  ),
  { minLength: 20, maxLength: 200, size: 'max' },
);

class Run {
  storage = new Storage();
  controller;
  deposed;
  /** By config and MAC: the address that it was shown, and has not asked to leave since. */
  promised = new Map();
  /** MACs that were dropped or re-pinned. Until all is at rest, that may yet take effect. */
  asked = new Set();
  lastWanted = [];

  get pool() {
    return this.storage.get(POOLS, 'pool');
  }

  async start() {
    const pool = { start: ip(FIRST), end: ip(FIRST + 3) };
    const ipv4Config = { cidr: '10.0.0.0/24', serverIP: ip(2), pool };
    this.storage.create(NETS, 'net');
    this.storage.create(POOLS, 'pool', { spec: { networkName: 'net', ipv4Config } });
    this.storage.afterChange = () => this.checkSafety();
    this.controller = await Incarnation.start(this.storage);
  }

  write({ name, nics }) {
    const networkConfigs = nics.map(({ slot, pin }) => ({
      networkName: 'net',
      macAddress: macOf(name, slot),
      ipAddress: pin && ip(pin),
    }));
    if (this.storage.get(CONFS, name))
      this.storage.patch(CONFS, name, { spec: { networkConfigs } });
    else this.storage.create(CONFS, name, { spec: { vmName: name, networkConfigs } });
  }

  pause({ name, paused }) {
    if (this.storage.get(CONFS, name)) this.storage.patch(CONFS, name, { spec: { paused } });
  }

  delete({ name }) {
    if (this.storage.get(CONFS, name)) this.storage.delete(CONFS, name);
  }

  /** An end of .255 is invalid. Such a pool cannot rebuild a lost ledger, so the two never meet. */
  editRange({ end, exclude }) {
    if (end === 255 && !this.pool.status) return;
    const pool = { end: ip(end), exclude: exclude.map(ip) };
    this.storage.patch(POOLS, 'pool', { spec: { ipv4Config: { pool } } });
  }

  pausePool({ paused }) {
    this.storage.patch(POOLS, 'pool', { spec: { paused } });
  }

  deliver = ({ plural, most }) => this.controller.deliver(plural, most);
  work = ({ choice }) => this.controller.work(choice);
  settle = ({ choice, fate }) => this.controller.settle(choice, fate);
  /** A write of the last leader's lands after the next has started. */
  settleLate = () => this.deposed?.settle(0, 'lost');

  async crash({ losesLedger }) {
    this.controller.crash();
    this.deposed = losesLedger ? undefined : this.controller;
    const valid = this.pool.spec.ipv4Config.pool.end !== ip(255);
    if (losesLedger && valid) this.storage.setStatus(POOLS, 'pool', undefined);
    this.controller = await Incarnation.start(this.storage);
  }

  wait({ ms }) {
    this.storage.now += ms;
    for (const item of this.controller.timers) this.controller.due.add(item);
    this.controller.timers.clear();
  }

  /** Runs without faults. Returns whether all came to rest. */
  async hurry({ rounds }) {
    const { controller } = this;
    for (let round = 0; round < rounds; round++) {
      const delivered = [POOLS, CONFS, NETS].filter((plural) => controller.deliver(plural));
      if ((await controller.settle()) || (await controller.work()) || delivered.length) continue;
      if (!this.deposed?.writes.length) this.asked.clear();
      this.checkSafety();
      return true;
    }
    return false;
  }

  /** Each entry that a config asks for, with its status. */
  wanted() {
    return this.storage
      .list(CONFS)
      .filter(({ spec, metadata }) => !spec.paused && !metadata.deletionTimestamp)
      .flatMap((config) =>
        config.spec.networkConfigs.map(({ macAddress: mac, ipAddress: pin }) => {
          const entry = config.status?.networkConfigs.find((each) => each.macAddress === mac);
          const current = config.status?.observedGeneration === config.metadata.generation;
          const address = entry?.state === 'Allocated' ? entry.allocatedIPAddress : undefined;
          return { id: `${config.metadata.uid} ${mac}`, mac, pin, address, current };
        }),
      );
  }

  /** After every change to storage. The shared MAC may pass between configs, and move as it does. */
  checkSafety() {
    const ledger = this.pool.status?.ipv4?.allocated;
    const macs = Object.values(ledger ?? {}).filter((value) => value.includes(':'));
    if (new Set(macs).size < macs.length) expect.fail(`a MAC has two addresses: ${macs.join(' ')}`);

    const shown = this.storage
      .list(CONFS)
      .flatMap(({ status }) => status?.networkConfigs ?? [])
      .filter((entry) => entry.allocatedIPAddress && entry.macAddress !== SHARED_MAC)
      .map((entry) => entry.allocatedIPAddress);
    if (new Set(shown).size < shown.length)
      expect.fail(`two configs show one of ${shown.join(' ')}`);

    const wanted = this.wanted();
    for (const { id, mac, pin } of this.lastWanted) {
      if (!wanted.some((entry) => entry.id === id && entry.pin === pin)) this.asked.add(mac);
    }
    this.lastWanted = wanted;

    const promised = new Map();
    for (const { id, mac, pin, address, current } of wanted) {
      const owed = this.promised.get(id) ?? (current ? address : undefined);
      if (!owed || mac === SHARED_MAC || this.asked.has(mac) || (pin && pin !== owed)) continue;
      if (address !== owed) expect.fail(`${id} went from ${owed} to ${address} unasked`);
      if (ledger && ledger[owed] !== mac) expect.fail(`the ledger lost ${id} at ${owed}`);
      promised.set(id, owed);
    }
    this.promised = promised;
  }

  checkConverged() {
    const { spec, status } = this.pool;
    const { end, exclude = [] } = spec.ipv4Config.pool;
    const range = Array.from({ length: Number(end.split('.')[3]) - FIRST + 1 }, (_, n) =>
      ip(FIRST + n),
    );
    const wanted = this.wanted();
    const served = wanted.filter(({ address }) => address);
    const held = Object.entries(status.ipv4.allocated).filter(([, value]) => value !== 'EXCLUDED');
    expect(held).toHaveLength(served.length);
    for (const { address, mac } of served) expect(held).toContainEqual([address, mac]);

    const free = range.filter(
      (each) => !exclude.includes(each) && !held.some(([at]) => at === each),
    );
    expect(status.ipv4).toMatchObject({ used: held.length, available: free.length });
    for (const { mac, pin, address, current } of wanted) {
      expect(current).toBe(true);
      const rivals = wanted.filter((other) => other.mac === mac).length - 1;
      if (!address && rivals > 0) continue;
      if (pin) expect(free).not.toContain(pin);
      else if (!address) expect(free).toEqual([]);
    }
    expect(this.storage.list(CONFS).filter(({ metadata }) => metadata.deletionTimestamp)).toEqual(
      [],
    );
  }
}

const numRuns = Number(process.env.FUZZ_RUNS ?? 20_000) / 100;
const seed = Number(process.env.FUZZ_SEED ?? 67);

test(
  'no address has two holders, none changes unasked, and all converges',
  { timeout: numRuns * 200 },
  async () => {
    const property = fc.asyncProperty(steps, async (script) => {
      const run = new Run();
      await run.start();
      for (const each of script) await run[each.act](each);

      if (run.pool.spec.paused) run.pausePool({ paused: false });
      if (run.pool.spec.ipv4Config.pool.end === ip(255))
        run.editRange({ end: FIRST + 3, exclude: [] });
      expect(await run.hurry({ rounds: 1_000 })).toBe(true);
      run.wait({ ms: 6 * 60_000 });
      expect(await run.hurry({ rounds: 1_000 })).toBe(true);
      run.checkConverged();

      await run.crash({ losesLedger: false });
      await run.hurry({ rounds: 1_000 });
      expect(run.controller.writeCount).toBe(0);
      run.controller.crash();
    });
    await fc.assert(property, { numRuns, seed });
  },
);
