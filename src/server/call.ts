import type { AdmissionRequest } from './review.ts';

/** One review, and how long there is to answer it. */
export interface Call<T> {
  request: AdmissionRequest<T>;
  /** Milliseconds since the epoch. */
  deadline: number;
  /** Aborts at the deadline. */
  signal: AbortSignal;
  /** The size of the review, which stands for the memory that it holds. */
  bytes: number;
}
