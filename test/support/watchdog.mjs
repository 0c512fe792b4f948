// A test's timeout is a timer, so it never fires while the worker's event loop is blocked, and the run would hang.
// This thread notices that, prints where the worker stands, and ends it, which fails the run.
import { writeSync } from 'node:fs';
import { Session } from 'node:inspector';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';

const BLOCKED_MS = 180_000;
/** A thread that is blocked in native code never reaches the debugger's pause. */
const PAUSE_MS = 5000;

function end(stack) {
  writeSync(2, `The test worker ${process.pid} has been blocked for ${BLOCKED_MS / 1000} s.\n${stack}\n`);
  process.kill(process.pid, 'SIGKILL');
}

function report() {
  const session = new Session();
  const files = new Map();
  session.connectToMainThread();
  session.on('Debugger.scriptParsed', ({ params }) => files.set(params.scriptId, params.url));
  session.on('Debugger.paused', ({ params }) => {
    const lines = params.callFrames.map(({ functionName, location }) => {
      return `  at ${functionName} (${files.get(location.scriptId)}:${location.lineNumber + 1})`;
    });
    end(lines.join('\n'));
  });
  session.post('Debugger.enable');
  session.post('Debugger.pause');
  setTimeout(end, PAUSE_MS, '  in native code');
}

function start() {
  const watchdog = new Worker(new URL(import.meta.url), { execArgv: [] });
  watchdog.unref();
  return setInterval(() => watchdog.postMessage('alive'), 5000).unref();
}

if (isMainThread) {
  // vitest runs this file again before each test file of a worker.
  globalThis.watchdog ??= start();
} else {
  const timer = setTimeout(report, BLOCKED_MS);
  parentPort.on('message', () => timer.refresh());
}
