import { expect, test } from 'vitest';
import { withDefaults } from './defaults.ts';
import { checkPool } from './pool.ts';
import { describeProblem } from './problem.ts';

const cidr = '192.168.48.0/24';

test.for([
  [{ cidr: '192.168.48.0' }, 'cidr "192.168.48.0" is not an IPv4 subnet like 192.168.0.0/24'],
  [{ cidr: '192.168.48.0/31' }, 'cidr 192.168.48.0/31 is too small; use /30 or wider'],
  [{ serverIP: '192.168.48.0' }, `serverIP 192.168.48.0 is the network address of cidr ${cidr}`],
  [{ router: '192.168.48.255' }, `router 192.168.48.255 is the broadcast address of cidr ${cidr}`],
  [
    { serverIP: '192.168.48.1', router: '192.168.48.1' },
    'serverIP 192.168.48.1 is also the router',
  ],
  [{ pool: { end: '192.168.49.9' } }, `pool.end 192.168.49.9 is outside cidr ${cidr}`],
  [
    { pool: { start: '192.168.48.9', end: '192.168.48.8' } },
    'pool.start 192.168.48.9 is after pool.end 192.168.48.8',
  ],
  [
    { pool: { exclude: ['192.168.48.010'] } },
    'pool.exclude[0] "192.168.48.010" is not an IPv4 address',
  ],
])('%j is refused by field and value', ([config, problem]) => {
  const { plan, problems } = checkPool({ ipv4Config: { cidr, ...config } });
  expect([plan, problems.map(describeProblem)]).toEqual([undefined, [problem]]);
});

test('a bad range leaves what an agent needs intact', () => {
  expect(checkPool({ ipv4Config: { cidr, pool: { end: '10.0.0.1' } } }).server).toBeDefined();
});

test('the server defaults to the first address that is neither the router nor excluded', () => {
  const config = { cidr, router: '192.168.48.1', pool: { exclude: ['192.168.48.2'] } };
  expect(withDefaults(config)).toEqual({
    ...config,
    serverIP: '192.168.48.3',
    pool: { start: '192.168.48.1', end: '192.168.48.254', exclude: ['192.168.48.2'] },
  });
});
