import { expect, it } from 'vitest';
import { customResourceDefinitions } from '../../shared/resources/crd.ts';
import { missingFields } from './installed-crds.ts';

const poolCrd = () => customResourceDefinitions()[0];
const fieldsOf = (crd) => crd.spec.versions[0].schema.openAPIV3Schema.properties;

it('finds nothing missing from our own CRD, or from a newer one', () => {
  const newer = poolCrd();
  fieldsOf(newer).spec.properties.laterField = { type: 'object' };
  expect(missingFields(poolCrd(), poolCrd())).toEqual([]);
  expect(missingFields(newer, poolCrd())).toEqual([]);
});

it('names a missing object once, and looks inside lists', () => {
  const older = poolCrd();
  const { properties } = fieldsOf(older).spec.properties.ipv4Config;
  delete properties.boot;
  delete properties.options.items.properties.hex;
  expect(missingFields(older, poolCrd())).toEqual([
    'spec.ipv4Config.boot',
    'spec.ipv4Config.options.hex',
  ]);
});

it('names the fields of an address plan, which the last release would drop', () => {
  const older = poolCrd();
  const { spec, status } = fieldsOf(older);
  delete spec.properties.allowedNamespaces;
  delete spec.properties.ipv4Config.properties.reservations;
  delete status.properties.ipv4.properties.additionalNetworks;
  expect(missingFields(older, poolCrd())).toEqual([
    'spec.allowedNamespaces',
    'spec.ipv4Config.reservations',
    'status.ipv4.additionalNetworks',
  ]);
});
