import { cpus, loadavg } from 'node:os';
import { KUBERNETES_VERSION } from '../scripts/control-plane/binaries.ts';
import { exitOnSignals } from '../scripts/control-plane/process.ts';
import { largeObjects, mixedSizes, twoReplicas } from './busy-cluster.ts';
import { auditCommand, dataCommands } from './commands.ts';
import { deleteVerdict } from './deletes.ts';
import { certificateFields } from './fixtures.ts';
import { fleetCheck } from './fleet.ts';
import { largeBurst, manySchemas, startUp } from './footprint.ts';
import { deletesUnderHolds } from './holds.ts';
import { emptyDeletes, populatedDeletes, snapshotWrites } from './mass-deletes.ts';
import { providerUpgrade } from './provider.ts';
import { restoreAgainstCreates, undoAgainstCreates } from './restore.ts';
import { type Rig, withRig } from './rig.ts';
import { deletesUnderLoad, fullScan } from './scans.ts';
import { snapshotTime } from './snapshots.ts';
import { firstVerdicts, harmlessUpdates, replaceFloor } from './updates.ts';
import { costliestInputs } from './worst.ts';

const PARTS: Record<string, (rig: Rig) => Promise<void>> = {
  delete: deleteVerdict,
  empty: emptyDeletes,
  populated: populatedDeletes,
  writes: snapshotWrites,
  holds: deletesUnderHolds,
  update: harmlessUpdates,
  replace: replaceFloor,
  first: firstVerdicts,
  scan: (rig) => fullScan(rig, 15_000, 11),
  large: (rig) => fullScan(rig, 150_000, 1),
  busy: deletesUnderLoad,
  provider: (rig) => providerUpgrade(rig, {}, [50, 300]),
  cloud: async (rig) => providerUpgrade(rig, await certificateFields(), [50]),
  mixed: mixedSizes,
  heavy: largeObjects,
  replicas: (rig) => twoReplicas(rig, 150_000),
  start: startUp,
  schemas: manySchemas,
  burst: largeBurst,
  worst: costliestInputs,
  snapshot: (rig) => snapshotTime(rig, 15_000, 7),
  restore: restoreAgainstCreates,
  undo: (rig) => undoAgainstCreates(rig, 10, 200),
  data: dataCommands,
  audit: auditCommand,
  contexts: (rig) => fleetCheck(rig, 40, Number(process.env.BENCH_CONTEXTS_ROUNDS ?? 9)),
};

const asked = process.argv.slice(2);
const unknown = asked.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) throw new Error(`there is no part ${unknown}: choose from ${Object.keys(PARTS).join(', ')}`);

exitOnSignals();
const machine = `${cpus().length} x ${cpus()[0]?.model}, load ${loadavg()[0]?.toFixed(1)}`;
console.log(`Node ${process.version}, Kubernetes ${KUBERNETES_VERSION}, ${machine}`);
for (const [name, part] of Object.entries(PARTS)) if (asked.length === 0 || asked.includes(name)) await withRig(part);
