// Reads which addresses a pool gives out, and which it keeps for whom.
import { formatIpv4, ipv4, parseMac, type Ipv4, type Subnet } from '../address.ts';
import type { PlanSpec } from '../ipam/address-plan.ts';
import { AddressSet } from '../ipam/address-set.ts';
import { IPV4, type Range } from '../ipam/family.ts';
import { ownerOf, Reservations, type Reservation } from '../ipam/reservations.ts';
import type { PoolFault } from '../resources/conditions.ts';
import { INTERFACE_NAME } from '../resources/list-limits.ts';
import type { Ipv4Config, ReservationSpec } from '../resources/ippool.ts';
import { quote } from '../text.ts';
import type { FieldCheck } from './problem.ts';

type Check = FieldCheck<PoolFault>;
type Addresses = NonNullable<Ipv4Config['pool']>;

const VM_NAME = /^([a-z0-9][a-z0-9-]{0,62}\/)?[a-z0-9][a-z0-9.-]{0,252}$/;
const HOST_NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/i;

/** Every address that a host on the subnet could have. */
export function hostsOf({ network, broadcast }: Subnet): AddressSet<Ipv4> {
  return new AddressSet(IPV4, [{ first: ipv4(network + 1), last: ipv4(broadcast - 1) }]);
}

export function readRanges(
  check: Check,
  { start = '', end = '', ranges, exclude }: Addresses,
  subnet: Subnet,
): Pick<PlanSpec<Ipv4>, 'hosts' | 'range' | 'pinnedOnly' | 'exclusions'> {
  const listed = ranges?.length
    ? readListed(check.at('ranges'), ranges, subnet)
    : [readRange(check, { start, end }, subnet, 'pool.end') ?? []].flat();
  return {
    hosts: hostsOf(subnet),
    range: new AddressSet(IPV4, listed),
    pinnedOnly: new AddressSet(
      IPV4,
      listed.filter(({ pinnedOnly }) => pinnedOnly),
    ),
    exclusions: check.at('exclude').each(exclude, readExclusion),
  };
}

type ListedRange = Range<Ipv4> & { pinnedOnly: boolean };

function readListed(check: Check, ranges: NonNullable<Addresses['ranges']>, subnet: Subnet) {
  const earlier: ListedRange[] = [];
  return check.each(ranges, (item, given) => {
    const range = readRange(item, given, subnet, 'its end');
    if (!range) return undefined;
    const other = earlier.find(({ first, last }) => first <= range.last && range.first <= last);
    earlier.push(range);
    if (!other) return range;
    const [own, theirs] = [range, other].map((each) => new AddressSet(IPV4, [each]).toString());
    return item.refuse(`${own} overlaps the range ${theirs}`);
  });
}

function readRange(
  check: Check,
  { start, end, pinnedOnly = false }: { start: string; end: string; pinnedOnly?: boolean },
  subnet: Subnet,
  endName: string,
): ListedRange | undefined {
  const [first, last] = [check.at('start').host(start, subnet), check.at('end').host(end, subnet)];
  if (first === undefined || last === undefined) return undefined;
  if (first > last) return check.at('start').refuse(`${start} is after ${endName} ${end}`);
  return { first, last, pinnedOnly };
}

function readExclusion(check: Check, text: string): Range<Ipv4> | undefined {
  return (
    IPV4.parseRange(text) ??
    check.refuse(`${quote(text)} is not an IPv4 address, a CIDR, or FIRST-LAST in rising order`)
  );
}

export interface ReservationContext {
  subnet: Subnet;
  server: Ipv4 | undefined;
  router: Ipv4 | undefined;
  /** The pool's. */
  namespace: string;
}

/** A bad one is left out, and so is the later of two that have the same address or owner. */
export function readReservations(
  check: Check,
  given: ReservationSpec[] | undefined,
  context: ReservationContext,
): Reservations<Ipv4> {
  const reservations = new Reservations<Ipv4>();
  check.each(given, (item, spec) => {
    const [address, owner] = [
      readReserved(item.at('ip'), spec.ip, context),
      readOwner(item, spec, context),
    ];
    if (address === undefined || !owner) return;
    const earlier = reservations.add({ address, ...owner });
    if (!earlier) return;
    const [ip, who] = [formatIpv4(earlier.address), ownerOf(earlier)];
    if (earlier.address === address) item.at('ip').refuse(`${ip} is already reserved for ${who}`);
    else item.refuse(`is a second one for ${who}, which has ${ip}`);
  });
  return reservations;
}

function readReserved(check: Check, text: string, context: ReservationContext): Ipv4 | undefined {
  const ip = check.host(text, context.subnet);
  if (ip === undefined) return undefined;
  if (ip === context.server) return check.refuse(`${text} is the serverIP`);
  return ip === context.router ? check.refuse(`${text} is the router`) : ip;
}

function readOwner(
  check: Check,
  { vm, interface: nic, mac: macText, name }: ReservationSpec,
  { namespace }: ReservationContext,
): Omit<Reservation<Ipv4>, 'address'> | undefined {
  if (vm && !macText) {
    if (!VM_NAME.test(vm))
      return check.at('vm').refuse(`${quote(vm)} is not NAMESPACE/NAME or NAME`);
    if (nic && !INTERFACE_NAME.test(nic))
      return check.at('interface').refuse(`${quote(nic)} is not the name of an interface`);
    if (name) return check.at('name').refuse('goes only with mac; a VM has its own');
    return { vm: vm.includes('/') ? vm : `${namespace}/${vm}`, interface: nic || undefined };
  }
  if (vm || !macText) return check.refuse('needs exactly one of vm and mac');
  const mac = parseMac(macText);
  if (!mac) return check.at('mac').refuse(`${quote(macText)} is not a MAC address`);
  if (nic) return check.at('interface').refuse('goes only with vm');
  if (name && !HOST_NAME.test(name)) {
    const rule = 'use up to 63 letters, digits and inner hyphens';
    return check.at('name').refuse(`${quote(name)} is not a host name; ${rule}`);
  }
  return { mac, name: name || undefined };
}
