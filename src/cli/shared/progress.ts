import { SingleBar } from 'cli-progress';
import type { Progress } from '../../util/progress.ts';
import { printable } from './printable.ts';

/** Runs `work` with a progress bar on stderr, if that is a terminal. The bar is gone when this settles. */
export async function withProgress<T>(work: (progress: Progress) => Promise<T>): Promise<T> {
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
