/** How the traces of losses belong together. It goes by who and when alone, so it needs no snapshot to be opened. */

/** What is further apart than this belongs to two incidents. */
const INCIDENT_GAP_MS = 5 * 60_000;

/** A snapshot, or another sign that a CRD lost something. */
export interface Trace {
  crd: string;
  operation: 'delete' | 'update';
  createdAt: string;
  /** Who caused it, if that is known. */
  user?: string;
  /** The server gives the same id to all the snapshots of one loss. */
  loss?: string;
}

export type Traces<T> = [newest: T, ...older: T[]];

/** An incident is what one caller caused with no long pause in between. Newest first, as are the traces of each. */
export function incidentsOf<T extends Trace>(traces: T[]): Traces<T>[] {
  const byUser = [...new Set(traces.map(({ user }) => user))].map((user) => traces.filter((one) => one.user === user));
  return byUser.flatMap((own) => runsOf(own, areClose)).sort(([a], [b]) => timeOf(b) - timeOf(a));
}

/** The traces up to the last long pause, whoever caused them. */
export function lastBurst<T extends Trace>(traces: T[]): T[] {
  return runsOf(traces, areClose)[0] ?? [];
}

/**
 * The losses of one CRD, newest first. Each update is a loss of its own, because the one before it may have been meant.
 * Deletes that follow each other closely are one loss: a tool is denied and takes the objects, and a person ends the job.
 */
export function lossesOf<T extends Trace>(traces: T[]): Traces<T>[] {
  return runsOf(
    traces,
    (a, b) => isSameLoss(a, b) || (a.operation === 'delete' && b.operation === 'delete' && areClose(a, b)),
  );
}

export function timeOf({ createdAt }: Trace): number {
  return Date.parse(createdAt);
}

function isSameLoss(a: Trace, b: Trace): boolean {
  return a.loss !== undefined && a.loss === b.loss;
}

function areClose(newer: Trace, older: Trace): boolean {
  return timeOf(newer) - timeOf(older) <= INCIDENT_GAP_MS || isSameLoss(newer, older);
}

function runsOf<T extends Trace>(traces: T[], belongTogether: (newer: T, older: T) => boolean): Traces<T>[] {
  const runs: Traces<T>[] = [];
  for (const trace of traces.toSorted((a, b) => timeOf(b) - timeOf(a))) {
    const run = runs.at(-1);
    if (run && belongTogether(run.at(-1) as T, trace)) run.push(trace);
    else runs.push([trace]);
  }
  return runs;
}
