/**
 * Reads and parses reviews in bounded memory, whatever they hold and however many arrive.
 *
 * A large body waits in its socket for its turn to be read. Its values are then counted, since size alone is no bound:
 * `{},` takes 3 bytes as text and 20 times that as an object. It is parsed once the reviews before it have left room.
 */
import { EventEmitter, once } from 'node:events';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import pLimit from 'p-limit';
import { numeral } from '../kube/text.ts';
import { makeRoomToParse } from '../util/heap.ts';

/** An update carries the CRD twice. By default etcd stores none over 1.5 MiB. */
export const BODY_LIMIT = 5 * 2 ** 20;
/** Argo's Workflow, one of the largest public CRDs, has 35,000. */
export const VALUE_LIMIT = 200_000;
export const TOO_MANY_VALUES = `the request has more than the limit of ${numeral(VALUE_LIMIT)} JSON values`;

/** A review counts for its size, or this much for each value if that is more. A real CRD with descriptions has 43. */
const VALUE_BYTES = 48;
/** Parsed reviews may hold this much. Those that wait for scans leave enough of it for one of the largest size. */
const ROOM_BYTES = 26 * 2 ** 20;

/** Bodies up to this size are read at once, however many arrive. */
const SMALL_BYTES = 128 * 1024;
const LARGE_AT_ONCE = 2;
/** A sender that delivers less than a small body in this time loses its place, though not its request. */
const STALL_MS = 2000;

export interface ParsedBody {
  json: unknown;
  /** Stands for the memory that it holds. */
  bytes: number;
  /** Gives its room to the next. It must be called, and may be called twice. */
  release(): void;
}

/** A review that is past the limit of values, and was not parsed. */
export interface OversizedBody {
  uid: string;
}

/** Makes each request's `body` one of the two above. */
export function boundBodies(app: FastifyInstance): void {
  readLargeBodiesInTurn(app);
  const releases = new EventEmitter();
  const inTurn = pLimit(1);
  let held = 0;

  async function parse(text: Buffer, bytes: number): Promise<ParsedBody> {
    while (held + bytes > ROOM_BYTES) await once(releases, 'release');
    makeRoomToParse(text.length);
    const json = JSON.parse(text.toString());
    let share = bytes;
    held += share;
    const release = (): void => {
      held -= share;
      share = 0;
      releases.emit('release');
    };
    return { json, bytes, release };
  }

  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', { parseAs: 'buffer' }, async (_: FastifyRequest, text: Buffer) => {
    const values = countValues(text);
    if (values > VALUE_LIMIT) return oversized(text);
    return inTurn(parse, text, Math.max(text.length, values * VALUE_BYTES));
  });
}

const [QUOTE, BACKSLASH, COMMA, BRACE, BRACKET] = Buffer.from('"\\,{[');

/** Each value but the outermost follows a comma or an opening bracket. An empty object or array counts twice. */
function countValues(text: Buffer): number {
  let values = 0;
  for (let at = 0; at < text.length && values <= VALUE_LIMIT; at++) {
    const byte = text[at];
    if (byte === COMMA || byte === BRACE || byte === BRACKET) values++;
    else if (byte === QUOTE) {
      for (at++; at < text.length && text[at] !== QUOTE; at++) if (text[at] === BACKSLASH) at++;
    }
  }
  return values;
}

/** The API server shows the user a reason only if the answer has the request's UID, which it sends first. */
function oversized(text: Buffer): OversizedBody {
  const [, uid] = /"request":\{"uid":"([\w-]+)"/.exec(text.toString('utf8', 0, 256)) ?? [];
  if (!uid) throw Object.assign(new Error(TOO_MANY_VALUES), { statusCode: 413 });
  return { uid };
}

function readLargeBodiesInTurn(app: FastifyInstance): void {
  const limit = pLimit(LARGE_AT_ONCE);
  const releases = new WeakMap<FastifyRequest, () => void>();

  app.addHook('onRequest', (request, reply, done) => {
    const length = Number(request.headers['content-length']);
    if (length <= SMALL_BYTES || length > BODY_LIMIT) return done();
    void limit(async () => {
      if (request.raw.destroyed) return;
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((release) => {
        let read = request.socket.bytesRead;
        timer = setInterval(() => {
          if (!request.raw.complete && request.socket.bytesRead - read < SMALL_BYTES) release();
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
