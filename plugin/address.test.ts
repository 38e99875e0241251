import { expect, it } from 'vitest';
import { parseDuration, withDefaultWait } from './address.ts';

it.each([
  ['90s', 90_000],
  ['1h2m3.5s', 3_723_500],
  ['250ms', 250],
  ['0s', 0],
])('reads %s as %i ms', (text, ms) => expect(parseDuration(text)).toBe(ms));

it.each(['', '60', '-1s', '1s1m', 'soon'])('refuses the duration %j', (text) => {
  expect(() => parseDuration(text)).toThrow('such as 90s');
});

it.each([
  ['--wait web', '--wait=60s web'],
  ['web --wait', 'web --wait=60s'],
  ['--wait 5m web', '--wait 5m web'],
  ['--wait=5m web', '--wait=5m web'],
])('takes `%s` as `%s`', (given, meant) => {
  expect(withDefaultWait(given.split(' ')).join(' ')).toBe(meant);
});
