import { X509Certificate } from 'node:crypto';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { connect as connectTls } from 'node:tls';
import { Registry } from 'prom-client';
import { beforeAll, expect, it } from 'vitest';
import { startAdmission } from '../../controller/admission/server.ts';
import { claimPort, issueCertificate, waitUntil } from '../../lab/index.ts';
import { sharedLab } from '../../lab/testing.ts';
import { silentLogger } from '../../shared/log.ts';
import { startWebhook } from './admission-rig.ts';

const lab = sharedLab();
let webhook;
beforeAll(async () => void (webhook = await startWebhook(lab)));

const post = (body, headers = {}) =>
  new Promise((resolve, reject) => {
    const target = {
      host: '127.0.0.1',
      port: webhook.port,
      path: '/validate',
      rejectUnauthorized: false,
    };
    request({ ...target, method: 'POST', headers }, (reply) => resolve(reply.resume().statusCode))
      .on('error', reject)
      .end(body);
  });

const servedCertificate = () =>
  new Promise((resolve, reject) => {
    const socket = connectTls(
      { host: '127.0.0.1', port: webhook.port, rejectUnauthorized: false },
      () => {
        resolve(socket.getPeerCertificate().fingerprint256);
        socket.destroy();
      },
    ).on('error', reject);
  });

it('takes a body of 4 MB and refuses a larger one, with or without a length', async () => {
  const review = JSON.stringify({
    request: { uid: '1', kind: { kind: 'X' }, operation: 'CREATE' },
  });
  const limit = 4 * 1024 * 1024;
  expect(await post(review.padEnd(limit))).toBe(200);
  expect(await post(review.padEnd(limit + 1))).toBe(413);
  expect(await post(review.padEnd(limit + 1), { 'transfer-encoding': 'chunked' })).toBe(413);
});

it.each(['', '{', 'null', '{"request":{}}'])('answers 400 to %j', async (body) => {
  expect(await post(body)).toBe(400);
});

it('says in one line that its certificate is missing', async () => {
  await expect(startAdmission({ certDir: '/nowhere' })).rejects.toThrow(
    /^cannot use tls.crt and tls.key in \/nowhere: ENOENT/,
  );
});

it('keeps its certificate across an upgrade, and through a damaged file', async () => {
  const before = await servedCertificate();
  await webhook.upgrade();
  expect(await webhook.mountSecret()).toBe(before);
  writeFileSync(join(webhook.certDir, 'tls.key'), 'half a key');
  await waitUntil('it warns', () => webhook.logged.some((line) => line.includes('keeps its last')));
  expect(await servedCertificate()).toBe(before);
});

it('is trusted before and after a rotation reaches it', async () => {
  const before = await servedCertificate();
  await webhook.upgrade('--set', 'webhook.tls.revision=2');
  expect(await webhook.isRefusing()).toBe(true);
  const rotated = await webhook.mountSecret();
  expect(rotated).not.toBe(before);
  await waitUntil('it reloads', async () => (await servedCertificate()) === rotated);
  // A restart makes the API server shake hands again.
  webhook.stop();
  await webhook.start();
});

it('gives the expiry of the certificate that it serves as a metric', async ({ onTestFinished }) => {
  const [certDir, metrics, stop] = [lab.directory(), new Registry(), new AbortController()];
  onTestFinished(() => stop.abort());
  const shown = async () => (await metrics.getMetricsAsJSON())[0].values[0].value * 1_000;
  const stated = () =>
    Date.parse(new X509Certificate(readFileSync(join(certDir, 'tls.crt'))).validTo);
  await issueCertificate(certDir, '/CN=thirty days');
  await startAdmission({
    certDir,
    metrics,
    port: claimPort(),
    log: silentLogger(),
    signal: stop.signal,
  });
  const first = stated();
  expect(await shown()).toBe(first);
  cpSync(webhook.certDir, certDir, { recursive: true });
  expect(stated()).toBeGreaterThan(first);
  await waitUntil('it has the new date', async () => (await shown()) === stated());
});
