// One run of the model: the steps that a script can take, as users, KubeVirt, guests and faults.
import { SimulatedInstance } from '../../lab/kubevirt/simulated-instance.ts';
import { keyOf } from '../../shared/kube/object.ts';
import { Incarnation } from './incarnation.ts';
import { Invariants } from './invariants.ts';
import {
  CONFS,
  FIRST,
  INVALID_END,
  ip,
  isServed,
  KINDS,
  NET,
  NETS,
  POOL,
  POOLS,
  TWIN,
  VMIS,
  VMS,
} from './names.ts';
import { Storage } from './storage.ts';

const hex = (n) => n.toString(16).padStart(2, '0');
const SHARED_MAC = '02:00:00:00:00:00';

export class Run {
  storage = new Storage();
  controller;
  deposed;
  /** By VM: its simulated instance, when that last gained a NIC, and the address of each NIC. */
  guests = new Map();
  invariants = new Invariants(this);
  #macsPicked = 0;

  get pool() {
    return this.storage.get(POOLS, POOL);
  }

  async start(more = {}) {
    const pool = { start: ip(FIRST), end: ip(FIRST + 3) };
    const ipv4Config = { cidr: '10.0.0.0/24', serverIP: ip(2), pool };
    this.storage.create(NETS, NET);
    this.storage.create(POOLS, POOL, { spec: { networkName: NET, ipv4Config, ...more } });
    this.storage.afterChange = () => this.invariants.checkSafety();
    this.controller = await Incarnation.start(this.storage);
  }

  #put(plural, key, fields) {
    if (this.storage.get(plural, key)) this.storage.patch(plural, key, fields);
    else
      this.storage.create(
        plural,
        key,
        JSON.parse(JSON.stringify(fields, (_, value) => value ?? undefined)),
      );
  }

  /** Most NICs have a MAC of their own config's, and some share one with any config. */
  writeConfig({ key, nics }) {
    const networkConfigs = nics.map(({ slot, pin }) => ({
      networkName: NET,
      macAddress:
        slot === 'shared' ? SHARED_MAC : `02:00:00:${hex(key.length)}:0${key.at(-1)}:0${slot}`,
      ipAddress: pin && ip(pin),
    }));
    this.#put(CONFS, key, { spec: { vmName: key.split('/')[1], networkConfigs } });
  }

  /** Sets one NIC, which may have no MAC, be on another network, be absent, or be removed. */
  writeVm({ key, name, mac, pin, place }) {
    const { domain, networks = [] } = this.storage.get(VMS, key)?.spec.template.spec ?? {};
    const others = (list = []) => list.filter((each) => each.name !== name);
    const own = (item) => (place === 'removed' ? [] : [item]);
    const macAddress =
      mac &&
      `02:00:01:${hex(key.length)}:${hex(key.charCodeAt(key.length - 1))}:${name.at(-1)}${mac}`;
    const state = place === 'absent' ? place : undefined;
    const interfaces = [...others(domain?.devices.interfaces), ...own({ name, macAddress, state })];
    const network = {
      name,
      multus: { networkName: { elsewhere: 'default/other', twin: TWIN }[place] ?? NET },
    };
    const spec = {
      domain: { devices: { interfaces } },
      networks: [...others(networks), ...own(network)],
    };
    const annotations = { [`static-ip.harvesterhci.io/${name}`]: pin ? ip(pin) : null };
    this.#put(VMS, key, { metadata: { annotations }, spec: { template: { spec } } });
  }

  pause({ key, paused }) {
    if (this.storage.get(CONFS, key)) this.storage.patch(CONFS, key, { spec: { paused } });
  }

  delete({ key }) {
    if (this.storage.get(CONFS, key)) this.storage.delete(CONFS, key);
  }

  /** With `orphan`, its instance and its config lose their owner, and stay. */
  deleteVm({ key, orphan }) {
    if (!this.storage.get(VMS, key)) return;
    this.storage.delete(VMS, key);
    for (const plural of orphan && this.guests.has(key) ? [VMIS, CONFS] : []) {
      if (this.storage.get(plural, key))
        this.storage.patch(plural, key, { metadata: { ownerReferences: null } });
    }
  }

  /** Deletes the configs whose owner has gone. Returns whether there were any. */
  collectGarbage() {
    const owners = new Set(
      [...this.storage.list(VMS), ...this.storage.list(VMIS)].map(({ metadata }) => metadata.uid),
    );
    const garbage = this.storage
      .list(CONFS)
      .filter(
        ({ metadata: { ownerReferences, deletionTimestamp } }) =>
          !deletionTimestamp && ownerReferences?.every(({ uid }) => !owners.has(uid)),
      );
    for (const { metadata } of garbage) this.storage.delete(CONFS, keyOf(metadata));
    return garbage.length > 0;
  }

  /** One thing that KubeVirt does. Whichever is asked for, a VM with no instance is started. */
  kubevirt({ key, change }) {
    const [vm, guest] = [this.storage.get(VMS, key), this.guests.get(key)];
    if (!guest) return vm && this.#startInstance(key, vm);
    const { instance, addresses } = guest;
    if (instance.phase === 'Failed') {
      this.guests.delete(key);
      return this.storage.delete(VMIS, key);
    }
    if (instance.phase !== 'Running') instance.boot();
    else if (change !== 'follow') instance[change]();
    else if (vm) instance.follow(vm);

    const attached =
      instance.phase === 'Running' ? instance.nics.filter(({ network }) => isServed(network)) : [];
    for (const mac of addresses.keys())
      if (!attached.some((nic) => nic.mac === mac)) addresses.delete(mac);
    for (const { mac } of attached.filter((nic) => !addresses.has(nic.mac))) {
      addresses.set(mac, undefined);
      guest.since = this.storage.events.length;
    }
    this.storage.patch(VMIS, key, instance.fields);
  }

  #startInstance(key, vm) {
    const pickMac = () => `1e:00:00:00:00:${hex(++this.#macsPicked)}`;
    const instance = new SimulatedInstance(vm.spec.template.spec, vm.metadata.namespace, pickMac);
    this.guests.set(key, { instance, addresses: new Map() });
    this.storage.create(VMIS, key, {
      metadata: SimulatedInstance.metadataFor(vm),
      ...instance.fields,
    });
  }

  /**
   * Guests ask, and keep what they have if nobody answers. A guest takes seconds to boot and a
   * reconcile milliseconds, so none asks during a reconcile that began before it had its NIC.
   */
  askForAddresses() {
    const began = [this.controller, this.deposed].map(
      (each) => each?.busy.get(`pool ${NET}`) ?? Infinity,
    );
    const served = Object.entries(this.pool.status?.ipv4?.allocated ?? {});
    for (const { addresses, since } of this.guests.values()) {
      if (Math.min(...began) <= since) continue;
      for (const [address, mac] of served) if (addresses.has(mac)) addresses.set(mac, address);
    }
    this.invariants.checkSafety();
  }

  /** With `forPins`, the first address is a range of its own, for pins only. */
  editRange({ end, exclude, forPins = false }) {
    const first = { start: ip(FIRST), end: ip(FIRST), pinnedOnly: true };
    const ranges = forPins && end > FIRST ? [first, { start: ip(FIRST + 1), end: ip(end) }] : null;
    const pool = { end: ip(end), exclude: exclude.map(ip), ranges };
    this.storage.patch(POOLS, POOL, { spec: { ipv4Config: { pool } } });
  }

  reserve({ list }) {
    const reservations = list.map(({ host, owner }) => ({ ip: ip(host), ...owner }));
    this.storage.patch(POOLS, POOL, { spec: { ipv4Config: { reservations } } });
  }

  limit({ shutsTeamOut, most }) {
    const allowedNamespaces = shutsTeamOut ? ['default'] : null;
    this.storage.patch(POOLS, POOL, {
      spec: { allowedNamespaces, maxAddressesPerNamespace: most },
    });
  }

  pausePool({ paused }) {
    this.storage.patch(POOLS, POOL, { spec: { paused } });
  }

  mendPool() {
    if (this.pool.spec.paused) this.pausePool({ paused: false });
    if (this.pool.spec.ipv4Config.pool.end === ip(INVALID_END))
      this.editRange({ end: FIRST + 3, exclude: [] });
  }

  deliver = ({ plural, most }) => this.controller.deliver(plural, most);
  work = ({ choice }) => this.controller.work(choice);
  settle = ({ choice, fate }) => this.controller.settle(choice, fate);
  /** A request of the last leader's lands after the next has started. */
  settleLate = () => this.deposed?.settle(0, 'lost');

  async crash({ losesLedger }) {
    this.controller.crash();
    this.deposed = losesLedger ? undefined : this.controller;
    if (losesLedger) {
      this.invariants.forgetWhatOnlyTheLedgerKnows();
      this.storage.setStatus(POOLS, POOL, undefined);
    }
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
      const delivered = KINDS.filter((plural) => controller.deliver(plural)).length > 0;
      if (
        (await controller.settle()) ||
        (await controller.work()) ||
        delivered ||
        this.collectGarbage()
      )
        continue;
      if (!this.deposed?.requests.length && controller.timers.size === 0) this.invariants.atRest();
      this.askForAddresses();
      return true;
    }
    return false;
  }
}
