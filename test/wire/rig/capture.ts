import { join } from 'node:path';
import { run, type Host, type Lab } from '../../../lab/index.ts';

export interface Capture {
  /** Waits for the packets, then returns the fields of those that match a display filter. */
  read: (filter: string, ...fields: string[]) => Promise<string[]>;
}

/** Captures the first `count` packets that the server's port sends to a host's `eth1`. */
export async function captureReplies(lab: Lab, host: Host, count: number): Promise<Capture> {
  const file = join(lab.directory(), 'replies.pcapng');
  const options = ['-i', 'eth1', '-f', 'udp src port 67', '-c', String(count), '-w', file];
  const dumpcap = host.spawn(['dumpcap', ...options]);
  await dumpcap.waitForOutput('File: ');
  return {
    async read(filter, ...fields) {
      await dumpcap.waitUntil(`${count} replies are captured`, () => !dumpcap.running);
      const columns = fields.flatMap((field) => ['-e', field]);
      const decode = ['-n', '-o', 'udp.check_checksum:TRUE', '-T', 'fields', ...columns];
      const rows = await run(['tshark', '-r', file, '-Y', filter, ...decode]);
      return rows.split('\n').filter(Boolean);
    },
  };
}
