import { expect, onTestFinished, test, vi } from 'vitest';
import { ipv4, parseIpv4 } from '../../shared/address.ts';
import { offlineDns } from '../../test/wire/dns/offline.ts';
import { namedPool, WEB } from '../../test/wire/dns/pools.ts';
import { NeighbourLimit } from './neighbour-limit.ts';

test('forged neighbours are answered only so far, and shut out nobody who was known', async () => {
  const { pool } = offlineDns(namedPool([WEB], { cidr: '192.168.0.0/16', dns: ['192.168.0.53'] }));
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const strangers = new NeighbourLimit(pool);
  const admits = (text) => strangers.admits(parseIpv4(text));
  const flood = (first) =>
    Array.from({ length: 2_000 }, (_, index) => ipv4(parseIpv4(first) + index)).filter((ip) =>
      strangers.admits(ip),
    );

  expect(admits('192.168.0.7')).toBe(true);
  expect(flood('192.168.100.0')).toHaveLength(127);
  vi.advanceTimersByTime(5_000);
  expect(flood('192.168.200.0')).toHaveLength(0);
  const known = ['192.168.0.7', WEB.ipv4, '192.168.48.1', '192.168.0.53', '10.9.0.53'];
  expect(known.filter(admits)).toEqual(known);
  vi.advanceTimersByTime(5_000);
  expect(admits('192.168.0.8')).toBe(true);
});
