import type { TLSSocket } from 'node:tls';
import type { FastifyInstance } from 'fastify';
import type { Logger } from 'pino';

/** The API server reports a refused handshake only as EOF. */
export function logRefusedClients(app: FastifyInstance, log: Logger): void {
  app.server.on('tlsClientError', (error: NodeJS.ErrnoException, socket: TLSSocket) => {
    const problem = socket.authorizationError ?? error.code;
    // A port check that connects and leaves is no refusal.
    if (String(problem) !== 'ECONNRESET') log.warn({ problem }, 'a TLS handshake failed');
  });
}

/** A cluster's CA often signs every kubelet's certificate too, so the caller's name can be demanded as well. */
export function requireClientName(app: FastifyInstance, names: string[]): void {
  app.addHook('onRequest', (request, _, done) => {
    const name = (request.socket as TLSSocket).getPeerCertificate().subject?.CN;
    if (names.some((allowed) => allowed === name)) return done();
    done(
      Object.assign(new Error(`the client certificate ${JSON.stringify(name)} is not allowed`), { statusCode: 403 }),
    );
  });
}
