/** Told how far a step has got. `total` is absent where it is not known. */
export type Progress = (step: string, done: number, total?: number) => void;

/** Requests in flight at once: enough to hide latency, and too few to crowd out the cluster's controllers. */
export const CONCURRENCY = 8;
