import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll } from 'vitest';
import { installGuard, startGuard } from '../../scripts/control-plane/guard.ts';
import { createCrd, mergePatch, objectPath, useControlPlane } from './cluster.ts';
import { object, objectOf, version, widgets, withVersions } from './crds.ts';
import { gate } from './gate.ts';
import { startRelay } from './relay.ts';
import { updateCrd } from './update.ts';
import { eventually, setVersions } from './verdicts.ts';

export const STILL = 'checked 50 of 70, still checking, try again [check-incomplete]';
const STRING = { type: 'string' };
export const WIDE = object({ kept: STRING, dropped: STRING });
export const NARROW = object({ kept: STRING });

/** A control plane whose guard reads through a relay. Its parts are filled in before the first test. */
export function useSlowScans({ timeoutSeconds = 10, ...planeOptions } = {}) {
  const rig = { plane: useControlPlane(planeOptions), scans: [], timeoutSeconds };
  const scanAt = (url) => rig.scans.find(({ crd }) => url.startsWith(`/apis/${crd.spec.group}/`));
  beforeAll(async () => {
    const installed = await installGuard(rig.plane, { values: { webhook: { timeoutSeconds } } });
    rig.relay = await startRelay(rig.plane, installed.kubeconfig);
    rig.relay.before = (url) => scanAt(url)?.before(url);
    rig.relay.fault = (url) => scanAt(url)?.fault?.(url);
    rig.guard = await startGuard(rig.plane, installed, { kubeconfig: rig.relay.kubeconfig });
  });
  afterAll(() => Promise.all([rig.guard?.stop(), rig.relay?.stop()]));
  rig.stalling = (options) => stalling(rig, options);
  return rig;
}

/**
 * An update that drops a field from 70 objects. Its scan stalls before the second page until `pages` opens.
 * With a `converter`, the field is dropped from v2 and objects are stored at v1, so each read of one needs a conversion.
 */
async function stalling({ plane, relay, scans, timeoutSeconds }, { converter, count = 70 } = {}) {
  const versions = (spec) =>
    converter ? [version('v1', WIDE), version('v2', spec, { storage: false })] : [version('v1', spec)];
  const crd = widgets(versions(WIDE), converter && { conversion: converter.conversion });
  const named = (i, spec) => objectOf(crd, `w${String(i).padStart(2, '0')}`, { spec });
  await createCrd(
    plane,
    crd,
    Array.from({ length: count }, (_, i) => named(i, { kept: 'x' })),
  );
  const scan = { crd, named, pages: gate(), started: 0 };
  scans.push(scan);
  scan.before = (url) => {
    if (url.endsWith('limit=50')) {
      scan.started++;
      scan.startedAt = Date.now();
    }
    if (url.includes('watch=true')) return scan.watches;
    return url.includes('continue=') ? scan.pages : undefined;
  };
  scan.answers = (part) => relay.answers.filter(({ url }) => url.includes(crd.spec.group) && url.includes(part));
  scan.codes = (part) => scan.answers(part).map(({ code }) => code);
  scan.attempt = () => setVersions(plane, crd, versions(NARROW), '--dry-run=server');
  scan.apply = () => updateCrd(plane, withVersions(crd, versions(NARROW)));
  scan.until = (text) =>
    eventually(
      async () => (await scan.attempt()).stderr,
      (it) => it.toContain(text),
    );
  /** Holds the scan until no request could have waited for it. One that began late would otherwise be made again. */
  scan.outlastRequest = async () => {
    await scan.until(STILL);
    await sleep(Math.max(0, scan.startedAt + timeoutSeconds * 1000 - Date.now()));
  };
  scan.write = (i, dropped) => mergePatch(plane, objectPath(crd, named(i)), { spec: { dropped } });
  /** The first answer that is not "try again". */
  scan.verdict = async () => {
    for (let tries = 0; ; tries++) {
      const result = await scan.attempt();
      if (!/still checking|failed calling webhook/.test(result.stderr) || tries === 20) return result;
    }
  };
  return scan;
}
