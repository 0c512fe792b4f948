import { parentPort, workerData } from 'node:worker_threads';
import pLimit from 'p-limit';
import { connect } from '../../client/api.ts';
import { byteBudget } from '../../client/list-parts.ts';
import { VALIDATING_WEBHOOKS } from '../../client/paths.ts';
import { messageOf } from '../../util/errors.ts';
import { makeRoomToParse } from '../../util/heap.ts';
import { startJob } from './job.ts';
import { Jobs } from './jobs.ts';
import type { FromWorker, Task, ThreadOptions, ToWorker } from './protocol.ts';
import { scanRequest } from './request.ts';

/** The JSON that all scans together hold at one time. Parsed, it takes several times as much. */
const PAGE_BUDGET_BYTES = 5 * 2 ** 20;

process.noDeprecation = true;

const send = (message: FromWorker): void => parentPort?.postMessage(message);
const { cluster, name }: ThreadOptions = workerData;
const resources = {
  api: connect(cluster),
  budget: byteBudget(PAGE_BUDGET_BYTES),
  control: { path: VALIDATING_WEBHOOKS, name },
};
const jobs = new Jobs((request, listener) => startJob(resources, request, listener), send);

/** A release takes tens of megabytes while it is read. */
const oneRelease = pLimit(1);

async function perform(task: Task): Promise<unknown> {
  if (task.type === 'scan') return jobs.answer(scanRequest(task));
  const { readReleaseCrds } = await import('../../helm/release-crds.ts');
  return oneRelease(readReleaseCrds, task.secret);
}

parentPort?.on('message', async (message: string) => {
  makeRoomToParse(message.length);
  const { id, ...task }: ToWorker = JSON.parse(message);
  try {
    send({ type: 'answer', id, result: await perform(task) });
  } catch (error) {
    send({ type: 'answer', id, failure: messageOf(error) });
  }
});
