import type { FastifyInstance, FastifyRequest } from 'fastify';
import pLimit from 'p-limit';

/** Bodies up to this size are read at once, however many arrive. */
const SMALL_BYTES = 128 * 1024;
const LARGE_AT_ONCE = 2;
/** A sender that delivers less than a small body in this time loses its place, though not its request. */
const STALL_MS = 2000;

/** Reads large bodies a few at a time. The rest wait in their sockets, so a burst of them takes no memory here. */
export function gateLargeBodies(app: FastifyInstance, bodyLimit: number): void {
  const limit = pLimit(LARGE_AT_ONCE);
  const releases = new WeakMap<FastifyRequest, () => void>();

  app.addHook('onRequest', (request, reply, done) => {
    const length = Number(request.headers['content-length']);
    if (length <= SMALL_BYTES || length > bodyLimit) return done();
    void limit(async () => {
      if (request.raw.destroyed) return;
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((release) => {
        let read = request.socket.bytesRead;
        timer = setInterval(() => {
          if (request.socket.bytesRead - read < SMALL_BYTES) release();
          read = request.socket.bytesRead;
        }, STALL_MS);
        releases.set(request, release);
        reply.raw.once('close', release);
        done();
      });
      clearInterval(timer);
    });
  });

  app.addHook('preHandler', (request, _, done) => {
    releases.get(request)?.();
    done();
  });
}
