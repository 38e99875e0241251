// Reads agents' HTTP ports, at their pods' addresses.
import { Agent, get } from 'node:http';
import type { Pod } from '../../shared/kube/kinds.ts';
import { AGENT_PORT } from '../../shared/resources/agent-names.ts';

const TIMEOUT_MS = 2_000;
/** Many times the longest report. */
const MOST_CHARACTERS = 256 * 1024;

/** A new connection for each reading would double its cost. */
const agent = new Agent({ keepAlive: true, maxFreeSockets: 1 });

/** The JSON that the pod's agent gives for this path. It rejects within two seconds otherwise. */
export async function readAgentPort({ spec, status }: Pod, path: string): Promise<unknown> {
  const host = status?.podIP;
  if (!host) throw new Error('the pod has no address');
  const declared = spec?.containers[0]?.ports?.find(({ name }) => name === AGENT_PORT.name);
  const port = (declared ?? AGENT_PORT).containerPort;

  const body = await new Promise<string>((resolve, reject) => {
    const fail = (why: string) => request.destroy(new Error(why));
    const request = get({ host, port, path, agent }, (response) => {
      if (response.statusCode !== 200) fail(`it answered ${response.statusCode}`);
      let text = '';
      response.setEncoding('utf8').on('data', (chunk: string) => {
        text += chunk;
        if (text.length > MOST_CHARACTERS) fail('its answer is too long');
      });
      response.on('end', () => resolve(text)).on('error', reject);
    });
    const timer = setTimeout(fail, TIMEOUT_MS, 'it did not answer in time');
    request.on('error', reject).on('close', () => clearTimeout(timer));
  });
  return JSON.parse(body);
}
