// What the agents say that they cannot run. Only DHCPv6 stands between a guest and an address.
import type { AgentStatus } from '../../shared/agent-report.ts';
import { IPV6, type Address, type Family } from '../../shared/ipam/family.ts';
import type { Finding } from '../../shared/resources/conditions.ts';
import { broken, isBroken, note, type Step } from './step.ts';

const OF_IPV6 = new Set(['dhcp6', 'advertisements']);

/** `logsOf` gives the command that shows an agent's log. */
export function checkFeatures(
  statuses: AgentStatus[],
  family: Family<Address>,
  logsOf: (status: AgentStatus) => string,
): Step[] {
  const steps = statuses.flatMap((status): Step[] => {
    const { name, failures = [] } = status;
    return failures
      .filter(({ feature }) => OF_IPV6.has(feature) === (family === IPV6))
      .map(({ feature, message }) => {
        const text = `${name} cannot run ${feature}: ${message}`;
        return feature === 'dhcp6'
          ? broken('agents', 'Ipv6Unavailable', text, logsOf(status))
          : { ...note('agents', text), reason: 'FeatureFailed', fix: logsOf(status) };
      });
  });
  // Every replica answers DHCPv6, so one is enough.
  const unable = steps.filter(isBroken).length;
  return unable < statuses.length ? steps.map((step) => ({ ...step, state: 'note' })) : steps;
}

/** Reasons for a pool not to be ready with which DHCPv4 goes on, and whether DHCPv6 does too. */
const SPARES_DHCP6 = new Map([
  ['FeatureFailed', true],
  ['Ipv6Unavailable', false],
  ['AgentOutdated', false],
]);

/** The same by the controller's word, where no agent can be asked. Nothing for any other reason. */
export function checkToldFeatures(
  { reason = '', message = reason }: Partial<Finding> = {},
  family: Family<Address>,
): Step[] {
  const isSpared = SPARES_DHCP6.get(reason);
  if (isSpared === undefined) return [];
  if (isSpared || family !== IPV6) return [{ ...note('agents', message), reason }];
  return [
    broken('agents', reason, `IPv6 may go unserved: ${message}`, "have the pool's owner mend that"),
  ];
}
