import { X509Certificate } from 'node:crypto';
import { rootCertificates } from 'node:tls';
import { afterEach, expect, test, vi } from 'vitest';
import { ExpiryNotice } from './certificate.ts';

const HOUR = 3_600_000;

afterEach(() => vi.useRealTimers());

test('a certificate gets a warning on each of its last 30 days, and then an error each day', () => {
  const [pem] = rootCertificates;
  const expires = Date.parse(new X509Certificate(pem).validTo);
  const log = { warn: vi.fn(), error: vi.fn() };
  const notice = new ExpiryNotice(log, undefined);
  notice.follow(pem);
  const linesBetween = (fromDay, toDay) => {
    vi.clearAllMocks();
    for (let hour = fromDay * 24; hour < toDay * 24; hour++) {
      vi.setSystemTime(expires + hour * HOUR);
      notice.check();
    }
    return [log.warn.mock.calls.length, log.error.mock.calls.length];
  };
  expect(linesBetween(-60, -30)).toEqual([0, 0]);
  expect(linesBetween(-30, 0)).toEqual([30, 0]);
  expect(linesBetween(0, 2)).toEqual([0, 2]);
  expect(log.error).toHaveBeenCalledWith(
    { expires: new Date(expires).toISOString() },
    expect.stringMatching(/has expired.*webhook\.tls\.revision/),
  );
});
