import type { SocketOptions } from 'node:dgram';

/**
 * A `lookup` for a socket whose addresses are all numeric. Node's default delays each send by a
 * tick, at some cost in CPU.
 */
export function numericLookup(family: 4 | 6): SocketOptions['lookup'] {
  return (address, _options, found) => found(null, address, family);
}
