import type { ClusterOptions, KubeconfigUser } from './kubeconfig.ts';

/** The headers that make a request another identity's. Each flag replaces the same key of the kubeconfig's user. */
export function impersonationHeaders(user: KubeconfigUser, flags: ClusterOptions): Record<string, string[]> {
  const name = flags.as || user.as;
  const extra = Object.entries(user['as-user-extra'] ?? {});
  const all: [string, string[]][] = [
    ['User', name ? [name] : []],
    ['Uid', user['as-uid'] ? [user['as-uid']] : []],
    ['Group', flags.asGroup ?? user['as-groups'] ?? []],
    ...extra.map(([key, values]): [string, string[]] => [`Extra-${encodeURIComponent(key)}`, values]),
  ];
  const given = all.filter(([, values]) => values.length > 0);
  if (given.length > 0 && !name) {
    throw new Error('groups, a uid or extra fields can only be impersonated with a user: pass --as');
  }
  return Object.fromEntries(given.map(([header, values]) => [`Impersonate-${header}`, values.map(asHeaderBytes)]));
}

/** Node sends each character of a header as one byte, and the API server reads UTF-8. */
function asHeaderBytes(value: string): string {
  return Buffer.from(String(value)).toString('latin1');
}
