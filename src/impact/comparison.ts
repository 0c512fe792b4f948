import type { Crd, Schema, Update } from '../kube/types.ts';
import { withEnforcedFormats } from '../schema/enforced-formats.ts';
import { diffShapes, type ShapeDiff } from '../schema/shape-diff.ts';

/** The release that is assumed where the API server's is not known. */
const MODELLED_KUBERNETES = 34;

/** An update while it is being planned, with the diffs that several of its checks need. */
export class CrdComparison {
  readonly before: Crd;
  readonly after: Crd;
  /** The API server's minor version. */
  readonly kubernetes: number;
  readonly #shapeDiffs = new Map<Schema, Map<Schema, ShapeDiff>>();

  constructor({ before, after, kubernetes = MODELLED_KUBERNETES }: Update) {
    this.before = withEnforcedFormats(before, kubernetes);
    this.after = withEnforcedFormats(after, kubernetes);
    this.kubernetes = kubernetes;
  }

  shapeDiff(from: Schema, to: Schema): ShapeDiff {
    const known = this.#shapeDiffs.get(from) ?? new Map<Schema, ShapeDiff>();
    const diff = known.get(to) ?? diffShapes(from, to);
    this.#shapeDiffs.set(from, known.set(to, diff));
    return diff;
  }
}
