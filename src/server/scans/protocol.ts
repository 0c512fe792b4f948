import type { ClusterOptions } from '../../client/kubeconfig.ts';
import type { Secret } from '../../helm/release.ts';
import type { ScanTask } from './request.ts';

/** What the scan thread is started with. */
export interface ThreadOptions {
  cluster: ClusterOptions;
  /** Of the install. */
  name: string;
}

export type ScanEvent =
  | { type: 'ended'; result: 'complete' | 'failed'; seconds: number; objects: number; crd: string; failure?: string }
  | { type: 'held up'; crd: string; obstacle: string }
  | { type: 'load'; running: number; kept: number };

export type Task = ({ type: 'scan' } & ScanTask) | { type: 'release'; secret: Secret; deadline: number };

export type ToWorker = Task & { id: number };
export type FromWorker = ScanEvent | { type: 'answer'; id: number; result?: unknown; failure?: string };
