// Builds the two Dockerfiles with buildah, on a base made here, so that no image registry is needed.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { chmod, cp, mkdir, mkdtemp, readdir, realpath, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { InputError } from '../../shared/errors.ts';
import { argv } from '../system/argv.ts';
import { AGENT, CACHE, CHECKOUT, CONTROLLER } from '../system/paths.ts';
import { attempt, run } from '../system/process.ts';
import { NODE_24 } from '../tools/catalog.ts';
import { NODE24 } from '../tools/install.ts';

export const IMAGE_TAG = 'lab';
export const AGENT_REPOSITORY = 'localhost/vm-dhcp-agent';
export const CONTROLLER_REPOSITORY = 'localhost/vm-dhcp-controller';
/** It only sleeps, so it also serves as every pod's sandbox. */
export const BASE_IMAGE = `localhost/base:${NODE_24.package.replace('=', '-')}`;

const IMAGES = [
  { repository: AGENT_REPOSITORY, dockerfile: 'Dockerfile.agent', program: AGENT },
  { repository: CONTROLLER_REPOSITORY, dockerfile: 'Dockerfile.controller', program: CONTROLLER },
];

const STORE = join(CACHE, 'images');

/** Returns an archive of all three images, for the programs now in `dist/`. Needs the network. */
export async function buildImages(): Promise<string> {
  const digest = createHash('sha256').update(BASE_IMAGE);
  for (const { dockerfile, program } of IMAGES) {
    digest.update(readFileSync(join(CHECKOUT, dockerfile))).update(readFileSync(program));
  }
  const archive = join(STORE, `${digest.digest('hex').slice(0, 16)}.tar`);
  if (!existsSync(archive)) await removeLeftovers();
  await buildImagesOf(CHECKOUT, IMAGE_TAG, archive);
  // The sandbox inherits this, and so uses these images even if `dist/` changes meanwhile.
  process.env.VM_DHCP_IMAGES = archive;
  return archive;
}

/** Makes `archive` from a source tree and its `dist/`, unless it exists. */
export async function buildImagesOf(tree: string, tag: string, archive: string): Promise<void> {
  if (existsSync(archive)) return;
  await mkdir(STORE, { recursive: true });
  const scratch = await mkdtemp(join(STORE, 'scratch-'));
  await buildArchive(tree, tag, scratch, archive).finally(() => rm(scratch, { recursive: true }));
}

export function imageArchive(): string {
  if (!process.env.VM_DHCP_IMAGES) throw new Error('the images have not been built');
  return process.env.VM_DHCP_IMAGES;
}

async function buildArchive(
  tree: string,
  tag: string,
  scratch: string,
  archive: string,
): Promise<void> {
  if (!(await buildah(argv`images --format {{.Name}}:{{.Tag}}`)).includes(BASE_IMAGE)) {
    await buildBase(join(scratch, 'root'));
  }
  for (const { repository, dockerfile, program } of IMAGES) {
    console.log(`Building ${repository}:${tag}`);
    // The checkout's bundle stands in for the stage that would install and build it again.
    const stage = join(scratch, 'build');
    await cp(join(tree, 'dist', basename(program)), join(stage, 'src/dist', basename(program)));
    await buildah(argv`
      build --layers --pull-never --isolation chroot --build-arg BASE_IMAGE=${BASE_IMAGE}
      --build-context build=${stage} --file ${join(tree, dockerfile)} --tag ${repository}:${tag} ${tree}`);
  }
  const layout = join(scratch, 'layout');
  for (const name of [BASE_IMAGE, ...IMAGES.map(({ repository }) => `${repository}:${tag}`)]) {
    await buildah(argv`push --compression-format zstd ${name} oci:${layout}:${name}`);
  }
  await run(argv`tar --create --file ${layout}.tar --directory ${layout} .`);
  await rename(`${layout}.tar`, archive);
  await buildah(argv`rmi --prune`);
}

/** Minimal Debian with Node in `/usr/local`, as in the official slim image. */
async function buildBase(root: string): Promise<void> {
  console.log('Making a Debian base image with debootstrap (once; about a minute)');
  await isolated(argv`debootstrap --variant=minbase bookworm ${root}`);
  for (const bulk of ['var/cache/apt', 'var/lib/apt/lists', 'usr/share/doc', 'usr/share/locale']) {
    await rm(join(root, bulk), { recursive: true, force: true });
  }
  const node = await realpath(NODE24);
  await cp(node, join(root, 'usr/local/bin/node'));
  for (const library of (await run(['ldd', node])).match(/(?<==> )\/.*(?= \(0x)/g) ?? []) {
    if (!library.startsWith(dirname(dirname(node)))) continue;
    await cp(library, join(root, 'usr/local/lib', basename(library)), { dereference: true });
  }
  await chmod(root, 0o755);

  const container = (await buildah(argv`from scratch`)).trim();
  await buildah(argv`copy ${container} ${root} /`);
  const path = 'PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
  // conda-forge's OpenSSL looks for its settings under the prefix that it was installed in.
  const settings = argv`--env ${path} --env OPENSSL_CONF=/dev/null --cmd ${'sleep infinity'}`;
  await buildah(argv`config ${settings} ${container}`);
  await buildah(argv`commit --rm ${container} ${BASE_IMAGE}`);
}

/** Old archives, and what an interrupted build left. */
async function removeLeftovers(): Promise<void> {
  await mkdir(STORE, { recursive: true });
  const names = (await readdir(STORE)).filter((name) => /^scratch-|\.tar$/.test(name));
  for (const name of names) await rm(join(STORE, name), { recursive: true, force: true });
}

function buildah(args: string[]): Promise<string> {
  const storage = argv`--root ${STORE}/layers --runroot ${STORE}/state --storage-driver overlay`;
  return isolated(['buildah', ...storage, ...args]);
}

/** Its mounts and processes end with this process, also when that is interrupted. */
async function isolated(command: string[]): Promise<string> {
  const wrapper = argv`setpriv --pdeathsig KILL unshare --mount --pid --kill-child --mount-proc`;
  const { code, stdout, stderr } = await attempt([...wrapper, ...command]);
  if (code === 0) return stdout;
  throw new InputError(`could not build the images: ${(stderr || stdout).trim().slice(-1_000)}`);
}
