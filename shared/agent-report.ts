// What an agent says about itself over HTTP. The kubectl plugin reads it through the pod proxy.
import * as z from 'zod';

export const ROLES = ['owner', 'standby', 'idle'] as const;

/** The owner answers ARP for the server address. An idle agent has no sockets open. */
export type Role = (typeof ROLES)[number];

/** `GET /status` */
export const agentStatusSchema = z.object({
  name: z.string(),
  /** `NS/NAME` */
  ippool: z.string(),
  role: z.enum(ROLES),
  /** Whether it has been in contact with the API in the last 30 s. */
  current: z.boolean(),
  /** Whether it answers DHCP requests. */
  serving: z.boolean(),
  /** Why it does not, as a phrase such as "the pool is paused". */
  reason: z.string().optional(),
  leases: z.number(),
});
export type AgentStatus = z.infer<typeof agentStatusSchema>;

/** `GET /activity/<mac>`: 200 for any valid MAC, 404 otherwise. */
export const leaseActivitySchema = z.object({
  mac: z.string(),
  /** The address this agent would give. Absent if it has no lease, and so no record, for the MAC. */
  address: z.string().optional(),
  /** When the agent started (RFC 3339). It remembers nothing older. */
  since: z.string(),
  /** The latest message from the MAC. Absent if the guest has never asked this agent. */
  last: z
    .object({
      time: z.string(),
      /** DISCOVER, REQUEST, DECLINE, RELEASE or INFORM. */
      asked: z.string(),
      /** The address that the message named, if any. */
      requested: z.string().optional(),
      /** OFFER, ACK or NAK. Absent if nothing was sent. */
      answered: z.string().optional(),
      /** Why nothing was sent: a `reason` of `vmdhcpagent_packets_dropped_total`. */
      dropped: z.string().optional(),
    })
    .optional(),
});
export type LeaseActivity = z.infer<typeof leaseActivitySchema>;
