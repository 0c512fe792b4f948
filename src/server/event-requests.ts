import { type Api, MERGE_PATCH } from '../client/api.ts';
import { ifFound } from '../client/errors.ts';
import { corePath, subPath } from '../client/paths.ts';
import type { ObjectMeta } from '../kube/types.ts';

/** Events about a cluster-scoped object go in the default namespace. */
const EVENTS = corePath('default', 'events');

export interface CrdEvent {
  name: string;
  crd: Pick<ObjectMeta, 'name' | 'uid'>;
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  count: number;
  firstTimestamp: string;
  lastTimestamp: string;
}

/** Creates the Event, or brings it up to date if it was `written` before and has not expired since. */
export async function writeEvent(api: Api, { name, crd, ...event }: CrdEvent, written: boolean): Promise<void> {
  const path = subPath(EVENTS, name);
  if (written && (await ifFound(api.text({ method: 'PATCH', path, body: event, contentType: MERGE_PATCH })))) return;
  const involvedObject = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', ...crd };
  const body = { metadata: { name }, involvedObject, source: { component: 'crd-keeper' }, ...event };
  await api.text({ method: 'POST', path: EVENTS, body });
}
