// Each way to a cluster is tried with kubectl and with the plugin, which must fare alike.
import { once } from 'node:events';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  AGENT,
  argv,
  attempt,
  claimPort,
  CONTROLLER,
  GATEWAY,
  issueCertificate,
  PLUGIN,
  startApiServer,
} from '../../lab/index.ts';
import { poolManifest } from '../../lab/objects.ts';
import { shellLine } from '../../lab/system/argv.ts';
import { sharedLab } from '../../lab/testing.ts';

const lab = sharedLab();
let api;

beforeAll(async () => {
  api = await startApiServer(lab);
  await api.apply(poolManifest('net-48', { cidr: '192.168.48.0/24' }));
  await api.kubectl(argv`create clusterrolebinding ops --clusterrole cluster-admin --group ops`);
});

const PROGRAMS = {
  kubectl: ['kubectl', 'get', 'ippools'],
  plugin: [process.execPath, PLUGIN, 'pools'],
};

/** Writes a kubeconfig that differs from the administrator's in its user, or in cluster fields. */
function kubeconfig({ user, cluster }) {
  const config = JSON.parse(readFileSync(api.kubeconfig, 'utf8'));
  Object.assign(config.clusters[0].cluster, cluster);
  if (user) config.users[0].user = user;
  return lab.file('config', JSON.stringify(config));
}

/** Runs both programs, one after the other, and returns the plugin's result. */
async function both(outcome, { env, flags = [], wrap = (command) => command, input = '', check }) {
  let result;
  for (const [name, command] of Object.entries(PROGRAMS)) {
    result = await attempt(wrap([...command, ...flags]), { env, input });
    const said = `${name}: ${result.stdout}${result.stderr}`;
    expect(result.code === 0 && result.stdout.includes('net-48'), said).toBe(outcome === 'works');
    check?.(result);
  }
  if (outcome !== 'works') expect(result.stderr.trimEnd().split('\n').at(-1)).toMatch(outcome);
  expect(result.stderr).not.toMatch(/^\s+at /m);
  return result;
}

/** A proxy that tunnels to the API server, whatever it is asked for, and notes what that was. */
async function startProxy() {
  const asked = [];
  const server = createServer().on('connect', (request, client) => {
    asked.push([request.url, request.headers['proxy-authorization']].join(' ').trim());
    const upstream = connect(api.port, '127.0.0.1', () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(upstream).pipe(client);
    });
    for (const socket of [client, upstream]) socket.on('error', () => {}).unref();
  });
  const port = claimPort();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  lab.onClose(() => void server.close());
  return { address: `127.0.0.1:${port}`, take: () => [...new Set(asked.splice(0))] };
}

/** A credential plugin: a shell script beside the kubeconfig, which leaves its token in `$token`. */
function withPlugin(script, settings = {}) {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const env = [{ name: 'ADMIN', value: api.adminToken }];
  const exec = { apiVersion, command: './login', env, interactiveMode: 'IfAvailable', ...settings };
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }];
  const KUBECONFIG = kubeconfig({ user: { exec }, cluster: { extensions } });
  const answer = JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token: '%s' } });
  const text = `#!/bin/sh\n${script}\nprintf '${answer}' "$token"\n`;
  const path = join(dirname(KUBECONFIG), 'login');
  // By another process, or a child that we fork meanwhile would hold it open, and it could not run.
  return attempt(['sh', '-c', `cat > ${path} && chmod +x ${path}`], { input: text }).then(() => ({
    KUBECONFIG,
  }));
}

describe.concurrent('in a pod', () => {
  /** With a service account for this server, in a mount namespace of its own. */
  function inPod(port, HOME) {
    const account = dirname(lab.file('token', api.adminToken));
    writeFileSync(join(account, 'namespace'), 'default');
    copyFileSync(api.keys.authority.cert, join(account, 'ca.crt'));
    const mounted = '/var/run/secrets/kubernetes.io/serviceaccount';
    const script = `mount -t tmpfs tmpfs /run && mkdir -p ${mounted} && cp ${account}/* ${mounted} && exec "$@"`;
    return {
      env: { HOME, KUBERNETES_SERVICE_HOST: GATEWAY, KUBERNETES_SERVICE_PORT: String(port) },
      wrap: (command) => ['unshare', '--mount', 'sh', '-c', script, 'pod', ...command],
    };
  }

  test('~/.kube/config comes before the service account', async () => {
    const home = lab.directory();
    mkdirSync(join(home, '.kube'));
    copyFileSync(api.kubeconfig, join(home, '.kube/config'));
    await both('works', inPod(claimPort(), home));
  });

  test('the service account is used when there is no kubeconfig', async () => {
    await both('works', inPod(api.port, lab.directory()));
  });
});

describe.concurrent('a proxy', () => {
  test('in HTTPS_PROXY is used, with its password, for a name that only it knows', async () => {
    const proxy = await startProxy();
    const KUBECONFIG = kubeconfig({ cluster: { server: 'https://kubernetes.default.svc:6443' } });
    await both('works', {
      env: { KUBECONFIG, HTTPS_PROXY: `me:secret@${proxy.address}` },
      check: () =>
        expect(proxy.take()).toEqual([`kubernetes.default.svc:6443 Basic ${btoa('me:secret')}`]),
    });
  });

  test.for([
    ['a subnet in NO_PROXY', GATEWAY, 'a.example,10.0.0.0/8'],
    ['loopback', '127.0.0.1', ''],
  ])('is not used for %s', async ([, host, NO_PROXY]) => {
    const proxy = await startProxy();
    const KUBECONFIG = kubeconfig({ cluster: { server: `https://${host}:${api.port}` } });
    await both('works', { env: { KUBECONFIG, NO_PROXY, https_proxy: proxy.address } });
    expect(proxy.take()).toEqual([]);
  });

  test('in the environment means nothing to the controller and the agent', async () => {
    const proxy = await startProxy();
    const env = { KUBECONFIG: api.kubeconfig, HTTPS_PROXY: `http://${proxy.address}` };
    const start = (program, flags) =>
      lab.spawn([process.execPath, program, '--http-port', String(claimPort()), ...flags], { env });
    const controller = start(CONTROLLER, ['--namespace=default', '--no-agent']);
    const stateDir = lab.directory();
    const agent = start(AGENT, argv`--dry-run --ippool-ref default/net-48 --state-dir ${stateDir}`);
    await controller.waitForOutput('leading');
    await agent.waitUntil('it has the pool', () => readdirSync(stateDir).length > 0);
    await Promise.all([controller.stop(), agent.stop()]);
    expect(proxy.take()).toEqual([]);
  });
});

describe.concurrent('the server', () => {
  test('is trusted through the system store, and not otherwise', async () => {
    const KUBECONFIG = kubeconfig({ cluster: { 'certificate-authority': undefined } });
    const { cert } = api.keys.authority;
    await both(/certificate/, { env: { KUBECONFIG } });
    await both('works', { env: { KUBECONFIG, SSL_CERT_FILE: cert } });
    const script = `mount -t tmpfs tmpfs /etc/ssl && mkdir /etc/ssl/certs && cp ${cert} /etc/ssl/certs && exec "$@"`;
    const wrap = (command) => ['unshare', '--mount', 'sh', '-c', script, 'host', ...command];
    await both('works', { env: { KUBECONFIG }, wrap });
  });

  test('is not trusted through that store when the kubeconfig names another authority', async () => {
    const other = await issueCertificate(lab.directory(), '/CN=other');
    const KUBECONFIG = kubeconfig({ cluster: { 'certificate-authority': other.cert } });
    await both(/certificate/, { env: { KUBECONFIG, SSL_CERT_FILE: api.keys.authority.cert } });
  });

  test.for(['http://', ''])('may be %jhost:port, and then gets no token', async (scheme) => {
    const port = claimPort();
    const env = { KUBECONFIG: api.kubeconfig };
    await lab.spawn(argv`kubectl proxy --port ${port}`, { env }).waitForOutput('Starting to serve');
    // kubectl's proxy passes a token on, and the API server would refuse this one.
    const cluster = { server: `${scheme}127.0.0.1:${port}`, 'certificate-authority': undefined };
    await both('works', { env: { KUBECONFIG: kubeconfig({ cluster, user: { token: 'wrong' } }) } });
  });
});

describe.concurrent('credentials', () => {
  test('come from a tokenFile beside the kubeconfig, whose absence is told', async () => {
    const KUBECONFIG = kubeconfig({ user: { tokenFile: 'token' } });
    await both(/ENOENT.*token/, { env: { KUBECONFIG } });
    writeFileSync(join(dirname(KUBECONFIG), 'token'), `${api.adminToken}\n`);
    await both('works', { env: { KUBECONFIG } });
  });

  test('come from a plugin that prompts on the terminal, once', async () => {
    await both('works', {
      env: await withPlugin('echo Password: >&2; read -r token'),
      wrap: (command) => ['script', '-qec', shellLine(command), '/dev/null'],
      input: `${api.adminToken}\n`,
      check: ({ stdout }) => expect(stdout.match(/Password:/g)).toHaveLength(1),
    });
  });

  test('come from a plugin that is told what kubectl tells it', async () => {
    const told = [];
    await both('works', {
      env: await withPlugin('echo "$KUBERNETES_EXEC_INFO" >&2; token=$ADMIN', {
        provideClusterInfo: true,
      }),
      check: ({ stderr }) => told.push(JSON.parse(stderr.split('\n')[0])),
    });
    expect(told[1]).toEqual(told[0]);
  });

  test.for([
    [/needs a terminal/, 'token=$ADMIN', { interactiveMode: 'Always' }],
    [/failed \(exit code 3\)/, 'read -r token || exit 3', {}],
    [/printed no ExecCredential/, 'echo Welcome', {}],
    [/cannot be started.*Get it here/, '', { command: './none', installHint: 'Get it\nhere' }],
  ])('that a plugin does not give are one line: %s', async ([message, script, settings]) => {
    await both(message, { env: await withPlugin(script, settings) });
  });
});

describe.concurrent('impersonation', () => {
  test.for([
    [/access denied.*User "zoë"/, '--as zoë'],
    ['works', '--as zoë --as-group dev --as-group ops --as-group qa'],
    [/give --as too/, '--as-group ops'],
  ])('%s with %s', async ([outcome, flags]) => {
    await both(outcome, { env: { KUBECONFIG: api.kubeconfig }, flags: flags.split(' ') });
  });

  test('is read from the kubeconfig, and the flags replace that', async () => {
    const user = { token: api.adminToken, as: 'zoe', 'as-groups': ['ops'] };
    const env = { KUBECONFIG: kubeconfig({ user }) };
    await both('works', { env });
    await both(/access denied/, { env, flags: ['--as-group', 'dev'] });
  });
});
