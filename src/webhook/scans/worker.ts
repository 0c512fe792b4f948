import { parentPort, workerData } from 'node:worker_threads';
import { connect } from '../../cluster/api.ts';
import { messageOf } from '../../util/errors.ts';
import { Jobs } from './jobs.ts';
import type { FromWorker, Task, ToWorker } from './protocol.ts';

process.noDeprecation = true;

const send = (message: FromWorker): void => parentPort?.postMessage(message);
const jobs = new Jobs(connect(workerData), send);

async function perform(task: Task): Promise<unknown> {
  if (task.type === 'scan') return jobs.answer(task);
  return (await import('../../helm/release-crds.ts')).readReleaseCrds(task.secret);
}

parentPort?.on('message', async ({ id, ...task }: ToWorker) => {
  try {
    send({ type: 'answer', id, result: await perform(task) });
  } catch (error) {
    send({ type: 'answer', id, failure: messageOf(error) });
  }
});
