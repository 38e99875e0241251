import { InputError } from '../../shared/errors.ts';
import { CHECKOUT } from './paths.ts';
import { runVisibly } from './process.ts';

/** Bundles the product into `dist/`. */
export async function buildPrograms(): Promise<void> {
  const status = await runVisibly(['npm', '--prefix', CHECKOUT, 'run', '--silent', 'build']);
  if (status !== 0) throw new InputError('npm run build failed');
}
