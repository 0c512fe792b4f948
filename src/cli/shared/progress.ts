import { SingleBar } from 'cli-progress';
import type { Progress } from '../../util/progress.ts';
import { printable } from './printable.ts';

const LOG_EVERY_MS = 15_000;

/** Runs `work` with a progress bar on stderr, which is gone when this settles. A log gets a line now and then instead. */
export function withProgress<T>(work: (progress: Progress) => Promise<T>): Promise<T> {
  return process.stderr.isTTY ? withBar(work) : work(logger());
}

function logger(): Progress {
  let last = Date.now();
  return (step, done, total) => {
    if (Date.now() - last < LOG_EVERY_MS) return;
    last = Date.now();
    process.stderr.write(`${printable(step)}: ${done}${total === undefined ? '' : ` of ${total}`}\n`);
  };
}

async function withBar<T>(work: (progress: Progress) => Promise<T>): Promise<T> {
  const bar = new SingleBar({
    format: '[{bar}] {value}/{total} {step}',
    barsize: 24,
    clearOnComplete: true,
    // Cuts long lines itself instead of switching the terminal's wrapping off, which an interrupt would leave off.
    linewrap: true,
  });
  try {
    return await work((step, done, total = done) => {
      // Not before the first step, since a credential plugin may use the terminal until then.
      if (!bar.isActive) bar.start(1, 0, { step: '' });
      bar.setTotal(Math.max(total, done, 1));
      bar.update(done, { step: printable(step) });
    });
  } finally {
    bar.stop();
  }
}
