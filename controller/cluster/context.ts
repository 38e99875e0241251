import { Allocations } from './allocations.ts';
import type { TermTools } from './cluster.ts';

/** What reconcilers work with. It lasts for one term of leadership. */
export interface Context extends TermTools {
  allocations: Allocations;
}

export function createContext(tools: TermTools, settlesFrom?: number): Context {
  return { ...tools, allocations: new Allocations(tools, settlesFrom) };
}
