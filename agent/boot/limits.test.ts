import { expect, test } from 'vitest';
import { Connections, MAX_CONNECTIONS } from './limits.ts';

test('when all are taken, whoever has the most makes room, and then the oldest', () => {
  const connections = new Connections();
  connections.add('early', 'early 1');
  for (const each of [1, 2]) connections.add('greedy', `greedy ${each}`);
  while (connections.size < MAX_CONNECTIONS) connections.add(`guest ${connections.size}`, {});
  expect(connections.add('late', {})).toEqual({ address: 'greedy', oldest: 'greedy 1' });
  expect(connections.add('later', {})).toEqual({ address: 'early', oldest: 'early 1' });
  connections.delete('early', 'early 1');
  expect(connections.size).toBe(MAX_CONNECTIONS);
});
