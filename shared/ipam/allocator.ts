// Gives addresses to holders, which it knows only by a key. It is pure, and takes time in
// proportion to the holders, whatever their pins and however wide the range.
import { appendTo } from '../multimap.ts';
import type { AddressPlan } from './address-plan.ts';
import type { Address } from './family.ts';

/** A holder that wants an address, or another than the one that it has. */
export interface AddressRequest<Key, A extends Address> {
  key: Key;
  /** The address that it has. */
  held: A | undefined;
  /** Earlier addresses that are still kept for it, and that its pin may name again. */
  former: A[];
  pin: string | undefined;
  /** An address that it says that it had. That is a tenant's word, and so outranks nobody older. */
  remembered: A | undefined;
  /** The address that the ledger shows it to have had last. */
  released: A | undefined;
  /** Whether a guest may be using `held`, which then stays taken after a move. */
  inUse: boolean;
}

export interface AllocatorInput<Key, A extends Address> {
  plan: AddressPlan<A>;
  isTaken: (address: A) => boolean;
  /** How many of the plan's assignable addresses are not taken. */
  free: number;
  /** The most senior first. */
  requests: AddressRequest<Key, A>[];
  /** Oldest first. */
  released: A[];
  /** Free addresses that go only to a holder that asks for them by name. */
  skipped: ReadonlySet<A>;
  /** The ledger was lost, so what holders remember is what their guests are using. */
  rebuilding: boolean;
  /** Takes room in the ledger for one more address of this holder, if there is any. */
  admit: (key: Key) => boolean;
  /** Asked just before a holder would leave the address that it has. */
  mayMove: (key: Key) => boolean;
}

export type Refusal<A extends Address> =
  | { reason: 'InvalidPin'; why: string }
  | { reason: 'PinTaken'; pin: A }
  | { reason: 'PoolExhausted' | 'PoolLimitReached' | 'Pending' };

export interface Grants<Key, A extends Address> {
  /** The holders that get an address, or move to another. */
  granted: Map<Key, A>;
  /** Holders whose pins form a ring. They swap at once, though guests use their addresses. */
  rings: Key[][];
  /** Why a holder has no address, or not that of its pin. */
  refusals: Map<Key, Refusal<A>>;
}

export function allocate<Key, A extends Address>(input: AllocatorInput<Key, A>): Grants<Key, A> {
  const draft = new Draft(input);
  const waiting = input.requests.filter(({ held }) => held === undefined);
  if (input.rebuilding) for (const request of waiting) draft.offer(request, request.remembered);
  const rings = applyPins(draft, input);
  giveOut(
    draft,
    waiting.filter(({ key }) => !draft.granted.has(key)),
    input,
  );

  const refusals = new Map<Key, Refusal<A>>();
  for (const request of input.requests) {
    const refusal = draft.refusalOf(request);
    if (refusal) refusals.set(request.key, refusal);
  }
  return { granted: draft.granted, rings, refusals };
}

/** The changes so far. It cannot give an address to two holders. */
class Draft<Key, A extends Address> {
  readonly granted = new Map<Key, A>();
  /** How many assignable addresses are not taken. */
  free: number;
  readonly #input: AllocatorInput<Key, A>;
  /** Whether an address is taken, where that has changed. */
  readonly #taken = new Map<A, boolean>();
  readonly #refusedRoom = new Set<Key>();
  readonly #deferred = new Set<Key>();

  constructor(input: AllocatorInput<Key, A>) {
    this.#input = input;
    this.free = input.free;
  }

  addressOf({ key, held }: AddressRequest<Key, A>): A | undefined {
    return this.granted.get(key) ?? held;
  }

  /** The address of its pin, if the pool may give that out. */
  pinOf({ pin }: AddressRequest<Key, A>): A | undefined {
    const { plan } = this.#input;
    const address = plan.family.parse(pin ?? '');
    return address !== undefined && plan.assignable.has(address) ? address : undefined;
  }

  isFree(address: A | undefined): address is A {
    const { plan, isTaken } = this.#input;
    if (address === undefined || !plan.assignable.has(address)) return false;
    return !(this.#taken.get(address) ?? isTaken(address));
  }

  admit(key: Key): boolean {
    if (this.#input.admit(key)) return true;
    this.#refusedRoom.add(key);
    return false;
  }

  mayMove(key: Key): boolean {
    if (this.#input.mayMove(key)) return true;
    this.#deferred.add(key);
    return false;
  }

  offer({ key }: AddressRequest<Key, A>, address: A | undefined): void {
    if (this.isFree(address) && this.admit(key)) this.grant(key, address);
  }

  grant(key: Key, address: A): void {
    if (this.isFree(address)) this.free--;
    this.#taken.set(address, true);
    this.granted.set(key, address);
  }

  vacate(address: A): void {
    this.#taken.set(address, false);
    if (this.isFree(address)) this.free++;
  }

  refusalOf(request: AddressRequest<Key, A>): Refusal<A> | undefined {
    const { plan } = this.#input;
    const { key, pin: text } = request;
    const [address, pin] = [this.addressOf(request), plan.family.parse(text ?? '')];
    if (address !== undefined && (text === undefined || pin === address)) return undefined;
    if (this.#deferred.has(key)) return { reason: 'Pending' };
    if (text !== undefined) {
      const why = pin === undefined ? 'is not an address' : plan.whyNot(pin);
      if (why) return { reason: 'InvalidPin', why };
    }
    if (this.#refusedRoom.has(key)) return { reason: 'PoolLimitReached' };
    if (pin === undefined) return { reason: 'PoolExhausted' };
    return this.isFree(pin) ? { reason: 'PoolExhausted' } : { reason: 'PinTaken', pin };
  }
}

/** Moves holders to their pins, and returns the rings. One whose pin cannot be had stays. */
function applyPins<Key, A extends Address>(
  draft: Draft<Key, A>,
  { requests }: AllocatorInput<Key, A>,
): Key[][] {
  type Move = { request: AddressRequest<Key, A>; from: A; to: A };
  const leaving = new Map<A, Move>();
  const awaiting = new Map<A, Move[]>();
  for (const request of requests) {
    const [from, to] = [draft.addressOf(request), draft.pinOf(request)];
    if (from === undefined || to === undefined || from === to) continue;
    const move = { request, from, to };
    leaving.set(from, move);
    appendTo(awaiting, to, move);
  }

  const attempt = ({ request: { key, former, inUse }, from, to }: Move): boolean => {
    const returns = former.includes(to);
    if (!(returns || draft.isFree(to)) || !draft.mayMove(key)) return false;
    if (inUse && !returns && !draft.admit(key)) return false;
    draft.grant(key, to);
    if (!inUse) draft.vacate(from);
    return leaving.delete(from);
  };
  // Each move may free the address that the next is waiting for.
  for (const first of leaving.values()) {
    let move = attempt(first) ? first : undefined;
    while (move)
      move = awaiting.get(move.from)?.find((next) => leaving.has(next.from) && attempt(next));
  }

  const rings: Key[][] = [];
  const visited = new Set<Move>();
  for (const first of leaving.values()) {
    const path: Move[] = [];
    let move: Move | undefined = first;
    for (; move && !visited.has(move); move = leaving.get(move.to)) {
      path.push(move);
      visited.add(move);
    }
    const ring = move && path.includes(move) ? path.slice(path.indexOf(move)) : [];
    if (ring.length === 0 || ring.filter(({ request }) => !draft.mayMove(request.key)).length > 0)
      continue;
    for (const { request, to } of ring) draft.grant(request.key, to);
    rings.push(ring.map(({ request }) => request.key));
  }
  return rings;
}

/** Holders are admitted by seniority. Of those, the ones that name an address choose first. */
function giveOut<Key, A extends Address>(
  draft: Draft<Key, A>,
  waiting: AddressRequest<Key, A>[],
  { plan, released, skipped }: AllocatorInput<Key, A>,
): void {
  let freeButSkipped = [...skipped].filter((address) => draft.isFree(address)).length;
  const takingAny: AddressRequest<Key, A>[] = [];
  for (const request of waiting) {
    const { key, pin, remembered } = request;
    const named = [draft.pinOf(request), remembered].find((address) => draft.isFree(address));
    const own =
      named ?? (pin === undefined && draft.isFree(request.released) ? request.released : undefined);
    const spare = draft.free - freeButSkipped - takingAny.length;
    if (own !== undefined && skipped.has(own)) {
      if (!draft.admit(key)) continue;
      draft.grant(key, own);
      freeButSkipped--;
    } else if (spare > 0 && named !== undefined) {
      draft.offer(request, named);
    } else if (spare > 0 && pin === undefined && draft.admit(key)) {
      takingAny.push(request);
    }
  }

  for (const { key, released: last } of takingAny) if (draft.isFree(last)) draft.grant(key, last);
  const free = plan.freeAddresses(
    (address) => !draft.isFree(address) || skipped.has(address),
    released,
  );
  for (const { key } of takingAny.filter((request) => !draft.granted.has(request.key))) {
    const address = free.next().value;
    if (address !== undefined) draft.grant(key, address);
  }
}
