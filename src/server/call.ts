import type { AdmissionRequest } from './review.ts';

/** One review, and how long there is to answer it. */
export interface Call<T> {
  request: AdmissionRequest<T>;
  /** Milliseconds since the epoch. */
  deadline: number;
  /** Aborts at the deadline. */
  signal: AbortSignal;
  /** The review's size, or more if it is dense with values. It stands for the memory that the review holds. */
  bytes: number;
}
