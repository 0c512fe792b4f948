import type { FastifyInstance } from 'fastify';
import { pause } from '../client/poll.ts';

export interface Shutdown {
  readonly begun: boolean;
  /** Resolves once a signal has come and the last review has been answered. */
  readonly drained: Promise<void>;
}

/** The API server keeps calling a stopping pod until its endpoints catch up, so it is served for `delayMs` more. */
export function drainOnSignal(app: FastifyInstance, delayMs: number): Shutdown {
  let begun = false;
  // Kept connections move to another replica one by one, before any has to be cut.
  app.addHook('onSend', (_, reply, payload, done) => {
    if (begun) reply.header('connection', 'close');
    done(null, payload);
  });
  const signalled = new Promise<number>((resolve) => {
    process.once('SIGTERM', () => resolve(delayMs)).once('SIGINT', () => resolve(0));
  });
  const drained = signalled.then(async (delay) => {
    begun = true;
    await pause(delay);
    await app.close();
  });
  return {
    get begun(): boolean {
      return begun;
    },
    drained,
  };
}
