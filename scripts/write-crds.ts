import { writeFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { customResourceDefinitions } from '../shared/resources/crd.ts';

const HEADER = '# Generated from shared/resources by `npm run crds`. Do not edit.\n';

for (const crd of customResourceDefinitions()) {
  const path = `chart/crds/${crd.spec.group}_${crd.spec.names.plural}.yaml`;
  writeFileSync(path, HEADER + stringify(crd, { aliasDuplicateObjects: false, lineWidth: 100 }));
}
