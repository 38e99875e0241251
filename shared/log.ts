import { pino, type Logger } from 'pino';

export type { Logger };

export interface Verbosity {
  debug?: boolean;
  trace?: boolean;
}

/** JSON lines on standard output. */
export function createLogger({ debug, trace }: Verbosity): Logger {
  return pino({
    level: trace ? 'trace' : debug ? 'debug' : 'info',
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
}

export function silentLogger(): Logger {
  return pino({ level: 'silent' });
}
