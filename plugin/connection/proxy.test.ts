import { expect, test } from 'vitest';
import { proxyFor } from './proxy.ts';

const HTTPS_PROXY = 'http://proxy.example:3128';

test.for([
  ['10.1.2.3:6443', '', true],
  ['10.1.2.3:6443', '*', false],
  ['10.1.2.3:6443', 'a.example, 10.0.0.0/8', false],
  ['10.1.2.3:6443', '10.2.0.0/16,fd00::/8', true],
  ['10.1.2.3:6443', '10.0.0.0/33,10.0.0.0/,10.0.0.0/x', true],
  ['10.1.2.3:6443', '10.1.2.3', false],
  ['10.1.2.3:6443', '10.1.2.3:6443', false],
  ['10.1.2.3:6443', '10.1.2.3:443', true],
  ['10.1.2.3', '10.1.2.3:443', false],
  ['[fd00::1]:6443', 'fd00:0::1', false],
  ['[fd00::1]:6443', '[fd00::1]:6443', false],
  ['[fd00::1]:6443', 'fd00::/8', false],
  ['k8s.corp.example', 'Corp.Example', false],
  ['k8s.corp.example', '.corp.example', false],
  ['k8s.corp.example', '*.corp.example', false],
  ['corp.example', 'corp.example', false],
  ['corp.example', '.corp.example', true],
  ['notcorp.example', 'corp.example,,', true],
  ['localhost:6443', '', false],
  ['127.0.0.2:6443', '', false],
  ['[::1]:6443', '', false],
])('https://%s with NO_PROXY=%j is proxied: %s', ([server, NO_PROXY, proxied]) => {
  expect(proxyFor(`https://${server}`, { HTTPS_PROXY, NO_PROXY })).toBe(
    proxied ? HTTPS_PROXY : undefined,
  );
});

test('each scheme has its variable, and upper case comes first', () => {
  const env = { HTTPS_PROXY, https_proxy: 'other:1', http_proxy: 'plain:2', ALL_PROXY: 'all:3' };
  expect(proxyFor('https://k8s.example', env)).toBe(HTTPS_PROXY);
  expect(proxyFor('http://k8s.example', env)).toBe('http://plain:2');
  expect(proxyFor('https://k8s.example', { ALL_PROXY: 'all:3' })).toBeUndefined();
});
