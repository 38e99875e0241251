// A real etcd of one member.
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import type { Lab } from '../lab.ts';
import { argv } from '../system/argv.ts';
import type { Child } from '../system/process.ts';
import { claimPort } from './ports.ts';

export class Etcd {
  readonly port = claimPort();
  readonly url = `http://127.0.0.1:${this.port}`;
  readonly #lab: Lab;
  /** In memory, so that a busy disk fails no test. */
  readonly #data = mkdtempSync('/run/etcd-');
  readonly #process: Child;

  /** Empty, or with a copy of another's data directory. */
  constructor(lab: Lab, backup?: string) {
    this.#lab = lab;
    lab.onClose(() => rmSync(this.#data, { recursive: true }));
    if (backup) cpSync(backup, this.#data, { recursive: true });
    this.#process = lab.spawn(argv`
      etcd --data-dir=${this.#data} --logger=zap --log-level=error
      --listen-client-urls=${this.url} --advertise-client-urls=${this.url}
      --listen-peer-urls=http://127.0.0.1:${claimPort()}
      --heartbeat-interval=20 --election-timeout=100`);
  }

  /** Starts another on a backup taken now. It goes on from this revision, as after a restore. */
  copy(): Etcd {
    this.#process.signal('SIGSTOP');
    try {
      return new Etcd(this.#lab, this.#data);
    } finally {
      this.#process.signal('SIGCONT');
    }
  }
}
