// Which proxy kubectl would use: https://pkg.go.dev/golang.org/x/net/http/httpproxy#Config
//
// Node's libraries for this follow curl instead. They would send a server in `NO_PROXY=10.0.0.0/8`,
// or one on loopback, through the proxy.
import { BlockList, isIP, isIPv6 } from 'node:net';

const NEVER_PROXIED = ['127.0.0.0/8', '::1'];

export function proxyFor(server: string, env = process.env): string | undefined {
  const variable = (name: string) => env[name] || env[name.toLowerCase()] || '';
  const url = new URL(server);
  const secure = url.protocol === 'https:';
  const proxy = variable(secure ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const host = withoutBrackets(url.hostname);
  const port = url.port || (secure ? '443' : '80');
  const exempt = [...NEVER_PROXIED, ...variable('NO_PROXY').toLowerCase().split(',')];
  if (!proxy || host === 'localhost' || exempt.some((each) => covers(each.trim(), host, port))) {
    return undefined;
  }
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

/** An entry is `*`, a subnet, or an address or a domain with an optional port. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, name = entry, onlyPort = port] = /^(\[.+\]|[^:]+):(\d+)$/.exec(entry) ?? [];
  if (onlyPort !== port) return false;
  if (isIP(host)) return isWithin(host, withoutBrackets(name));
  // `example.com` covers itself and its subdomains; `.example.com` and `*.example.com` only those.
  return host === name || host.endsWith(name.replace(/^(\*?\.)?/, '.'));
}

function isWithin(address: string, range: string): boolean {
  const family = (each: string) => (isIPv6(each) ? 'ipv6' : 'ipv4');
  const [base = '', prefix] = range.split('/');
  const bits = isIPv6(base) ? 128 : 32;
  const length = prefix === undefined ? bits : Number.parseInt(prefix);
  if (!isIP(base) || !(length >= 0 && length <= bits)) return false;
  const subnet = new BlockList();
  subnet.addSubnet(base, length, family(base));
  return subnet.check(address, family(address));
}

const withoutBrackets = (host: string) => host.replace(/^\[(.*)\]$/, '$1');
