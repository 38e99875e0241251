// One family's next leases. The function is pure, and it reads every lease and claim each time.
//
// Its cost grows in proportion to the leases and claims, whatever their pins and however wide the ranges.
import { grantLeases } from './grant.ts';
import { assignMacs } from './macs.ts';
import { moveLeases } from './move.ts';
import { Pass } from './pass.ts';
import { releaseLeases, transferLeases } from './release.ts';
import type { Allocation, AllocationInput } from './types.ts';

/** A claim that one step refuses is left alone by the later steps. */
export function allocate(input: AllocationInput): Allocation {
  const pass = new Pass(input);
  transferLeases(pass);
  releaseLeases(pass);
  assignMacs(pass);
  moveLeases(pass);
  grantLeases(pass);
  return pass.result();
}
