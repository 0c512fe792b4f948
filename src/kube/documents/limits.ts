export const LIMITS = {
  /** Of one file or stream. The largest install bundles are about a quarter of this. */
  bytes: 64 * 2 ** 20,
  documents: 200_000,
  /** Of nested maps and lists. A level of a schema takes two. */
  depth: 256,
  /** Values and characters that YAML aliases may add to one input. */
  aliasExpansion: 8 * 2 ** 20,
};

export const TOO_LARGE = `is larger than the limit of ${LIMITS.bytes / 2 ** 20} MiB`;
export const TOO_MANY = `has more than the limit of ${LIMITS.documents} documents`;
export const TOO_DEEP = `is nested deeper than the limit of ${LIMITS.depth} levels`;
export const TOO_MANY_ALIASES = `aliases expand past the limit of ${LIMITS.aliasExpansion / 2 ** 20} MiB`;
