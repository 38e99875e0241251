// The certificate authorities that kubectl trusts on Linux: the system's store, which Node 20 has no
// call to read. See https://pkg.go.dev/crypto/x509#SystemCertPool
import { readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { rootCertificates } from 'node:tls';

/** Where Debian, Fedora, SUSE, and Alpine or macOS keep the store as one file. */
const BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const DIRECTORIES = ['/etc/ssl/certs', '/etc/pki/tls/certs'];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** As PEM texts. Node's own are among them, since naming any authority turns those off. */
export function systemAuthorities(): string[] {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = process.env;
  const directories = SSL_CERT_DIR ? SSL_CERT_DIR.split(delimiter) : DIRECTORIES;
  const files = [
    ...(SSL_CERT_FILE ? [SSL_CERT_FILE] : BUNDLES),
    ...(NODE_EXTRA_CA_CERTS ? [NODE_EXTRA_CA_CERTS] : []),
    ...directories.flatMap((path) =>
      orNone(() => readdirSync(path).map((name) => join(path, name))),
    ),
  ];
  const found = files.flatMap((file) =>
    orNone(() => readFileSync(file, 'utf8').match(CERTIFICATE)),
  );
  return [...new Set([...rootCertificates, ...found])];
}

/** Most of these places do not exist on any one system. */
function orNone(read: () => string[] | null): string[] {
  try {
    return read() ?? [];
  } catch {
    return [];
  }
}
