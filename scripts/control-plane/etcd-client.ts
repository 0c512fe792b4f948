/** Calls etcd's JSON gateway, in which keys and values are base64. */
export async function callEtcd<T>(
  { etcdUrl }: { etcdUrl: string },
  action: 'range' | 'put' | 'deleterange' | 'txn' | 'compaction',
  body: object,
): Promise<T> {
  const response = await fetch(`${etcdUrl}/v3/kv/${action}`, { method: 'POST', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`etcd: ${await response.text()}`);
  return (await response.json()) as T;
}
