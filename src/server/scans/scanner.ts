import { Worker } from 'node:worker_threads';
import type { Logger } from 'pino';
import { byDeadline } from '../../client/poll.ts';
import type { Secret } from '../../helm/release.ts';
import type { ReleaseCrds } from '../../helm/release-crds.ts';
import { messageOf } from '../../util/errors.ts';
import { type Report, StillChecking } from '../../verdict/report.ts';
import type { FromWorker, ScanEvent, Task, ThreadOptions, ToWorker } from './protocol.ts';
import type { ScanTask } from './request.ts';

/** The thread is asked to answer this much early, so that its progress report makes the deadline. */
const HEAD_START_MS = 250;
/** A thread that is this late is stuck on some object, and is replaced. */
const STUCK_MS = 30_000;
/** The thread starts with the first task, and ends after this long without one, which gives its memory back. */
const IDLE_MS = 5 * 60_000;
/** This is the bound on whatever a scan may meet. A thread that needs more fails its scans, and is replaced. */
const HEAP = { maxOldGenerationSizeMb: 80, maxYoungGenerationSizeMb: 12, stackSizeMb: 8 };

interface PendingCall {
  resolve(result: unknown): void;
  reject(error: Error): void;
  stuck: NodeJS.Timeout;
}

/** `built` is any file of the build, which puts every chunk in one folder. */
export function scanThread({ cluster, name }: ThreadOptions, built: URL | string = import.meta.url): Worker {
  return new Worker(new URL('./scan-worker.js', built), { workerData: { cluster, name }, resourceLimits: HEAP });
}

/** Scans, compiles schemas and parses releases on a second thread, so that no other verdict waits for that. */
export class Scanner {
  readonly #startThread: () => Worker;
  readonly #log: Logger;
  readonly #onEvent: (event: ScanEvent) => void;
  readonly #pending = new Map<number, PendingCall>();
  #worker?: Worker;
  #idle?: NodeJS.Timeout;
  #jobs = 0;
  #lastId = 0;

  constructor(startThread: () => Worker, log: Logger, onEvent: (event: ScanEvent) => void) {
    this.#startThread = startThread;
    this.#log = log;
    this.#onEvent = onEvent;
  }

  /** Settles by the deadline. `onEnd` is called when the thread is done with the task, which may be later. */
  scan(task: ScanTask, onEnd: () => void): Promise<Report> {
    const answer = this.#ask<Report>({ type: 'scan', ...task }).finally(onEnd);
    return byDeadline(answer, task.deadline).then((report) => report ?? Promise.reject(new StillChecking()));
  }

  readRelease(secret: Secret, deadline: number): Promise<ReleaseCrds> {
    const answer = this.#ask<ReleaseCrds>({ type: 'release', secret, deadline });
    return byDeadline(answer, deadline).then(
      (crds) => crds ?? Promise.reject(new Error('the release was not read in time')),
    );
  }

  stop(reason = 'the server is stopping'): void {
    void this.#worker?.terminate();
    this.#worker = undefined;
    for (const id of this.#pending.keys()) this.#take(id)?.reject(new Error(reason));
    this.#receive({ type: 'load', running: 0, kept: 0 });
  }

  async #ask<T>(task: Task): Promise<T> {
    const id = ++this.#lastId;
    this.#worker ??= this.#spawn();
    // A CRD that is parsed from JSON takes a third less memory than one that is cloned.
    this.#worker.postMessage(
      JSON.stringify({ ...task, id, deadline: task.deadline - HEAD_START_MS } satisfies ToWorker),
    );
    clearTimeout(this.#idle);
    return this.#answerTo(id, task.deadline) as Promise<T>;
  }

  #answerTo(id: number, deadline: number): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const stuck = setTimeout(() => this.#fail(new Error('it stopped answering')), deadline + STUCK_MS - Date.now());
      this.#pending.set(id, { resolve, reject, stuck });
    });
  }

  #spawn(): Worker {
    const worker = this.#startThread();
    worker.on('message', (message: FromWorker) => worker === this.#worker && this.#receive(message));
    worker.on('error', (error) => worker === this.#worker && this.#fail(error));
    return worker;
  }

  #receive(message: FromWorker): void {
    if (message.type !== 'answer') this.#onEvent(message);
    else if (message.failure === undefined) this.#take(message.id)?.resolve(message.result);
    else this.#take(message.id)?.reject(new Error(message.failure));
    if (message.type === 'ended' && message.failure) {
      this.#log.warn({ crd: message.crd, checked: message.objects, problem: message.failure }, 'a scan was given up');
    }
    if (message.type === 'held up')
      this.#log.warn({ crd: message.crd, problem: message.obstacle }, 'a scan is held up');
    if (message.type === 'load') this.#jobs = message.running + message.kept;
    clearTimeout(this.#idle);
    if (this.#worker && this.#jobs + this.#pending.size === 0) this.#idle = setTimeout(() => this.stop(), IDLE_MS);
  }

  #take(id: number): PendingCall | undefined {
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    clearTimeout(pending?.stuck);
    return pending;
  }

  #fail(error: unknown): void {
    this.#log.error({ err: error }, 'the scan thread failed');
    this.stop(`internal error in the scan thread: ${messageOf(error)}`);
  }
}
