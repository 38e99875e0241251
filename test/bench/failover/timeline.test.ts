import { expect, test } from 'vitest';
import { outagesOf, secondsLost } from './timeline.ts';

/** One exchange a second from the fault on: `+` is answered after half a second, `-` is lost. */
function lossOf(pattern) {
  const exchanges = pattern.split('').map((mark, second) => ({
    started: second * 1_000,
    acked: mark === '+' ? { time: second * 1_000 + 500 } : undefined,
  }));
  return secondsLost({ outages: outagesOf(exchanges, 0, pattern.length) }, pattern.length);
}

test.for([
  ['+++++', '0 s'],
  ['+--++', '2.5 s'],
  ['-+-++', '3.0 s'],
  ['+----', '4+ s'],
])('the exchanges %s mean %s without service', ([pattern, expected]) => {
  expect(lossOf(pattern)).toBe(expected);
});
