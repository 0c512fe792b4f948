import { pino } from 'pino';
import { ApiError } from '../../../src/client/errors.ts';
import { lifetimes } from '../../../src/tls/lifetimes.ts';
import { createPublisher } from '../../../src/tls/publisher.ts';
import { createReplica } from '../../../src/tls/replica.ts';
import { secretSource } from '../../../src/tls/secret-source.ts';
import { HOST, paperPair } from './paper.ts';

const log = pino({ enabled: false });

/** The real replica logic on a simulated clock and store. `delays` decides how concurrent requests interleave. */
export function simulate({ caMs, certMs, delays = [0] }) {
  const times = lifetimes(caMs, certMs);
  let requests = 0;
  let serial = 0;
  const now = () => baseline.now;

  async function travel() {
    for (let turns = delays[requests++ % delays.length]; turns > 0; turns--) await undefined;
  }

  /** An object with optimistic concurrency: a write succeeds only on top of the value that was read. */
  function object(value) {
    const self = {
      value,
      async read() {
        await travel();
        if (self.unreadable) throw new Error('unreadable');
        const seen = self.value;
        const save = async (next) => {
          await travel();
          if (self.value !== seen) throw new ApiError(409, {});
          self.value = next;
          baseline.writes++;
        };
        return { seen, save };
      },
    };
    return self;
  }

  const issuer = {
    ca: async (at, ms) => paperPair(`ca${serial++}`, at, at + ms),
    serving: async (ca, at, ms) => paperPair(`leaf${serial++}`, at, Math.min(at + ms, ca.certificate.notAfter), ca),
  };

  function publisher(configuration) {
    const read = async () => {
      const { seen, save } = await configuration.read();
      const merge = (changed) => seen.map((old) => changed.find(({ webhook }) => webhook === old.webhook) ?? old);
      return { bundles: seen, save: (changed) => save(merge(changed)) };
    };
    return createPublisher({ now, settleMs: times.settleMs, read });
  }

  function startReplica(secret = baseline.secret) {
    const read = () => secret.read().then(({ seen, save }) => ({ stored: seen, save }));
    const replica = createReplica({
      source: secretSource({ read, issuer, lifetimes: times, log }),
      publishers: { validating: publisher(baseline.validating), mutating: publisher(baseline.mutating) },
      host: HOST,
      settleMs: times.settleMs,
      now,
      serve: (pair) => Object.assign(replica, { pair }),
    });
    return Object.assign(replica, { startedAt: baseline.now });
  }

  const empty = (...webhooks) => webhooks.map((webhook) => ({ webhook, cas: [] }));
  const baseline = {
    now: 0,
    writes: 0,
    secret: object({ cas: [] }),
    validating: object(empty('a', 'b')),
    mutating: object(empty('c')),
    bundles: () => [...baseline.validating.value, ...baseline.mutating.value],
    /** Moves the clock on, and runs one round of each of these replicas at the same time. */
    step(ms, replicas) {
      baseline.now += ms;
      return Promise.all(replicas.map((replica) => replica.reconcile()));
    },
    startReplica: () => startReplica(),
    startStranger: () => startReplica(object({ cas: [] })),
  };
  return baseline;
}

/** The API server's verdict, worked out without the code under test. */
export function accepts(bundles, { certificate }, now) {
  const signed = ({ cas }) => cas.some((ca) => now < ca.notAfter && certificate.signedBy(ca));
  return now < certificate.notAfter && bundles.every(signed);
}
