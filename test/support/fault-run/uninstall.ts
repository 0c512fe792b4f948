import { waitFor } from '../../../scripts/control-plane/process.ts';
import { ifFound } from '../../../src/client/errors.ts';
import { pause } from '../../../src/client/poll.ts';
import { deleteCrd, findCrd, patchCrd } from '../../../src/cluster/crds.ts';
import { readDenial } from '../../../src/cluster/denial.ts';
import { APPROVAL_ANNOTATION } from '../../../src/kube/names.ts';
import { cli, scratch } from '../cli.ts';
import { createObject, listObjects } from '../cluster.ts';
import { objectOf } from '../crds.ts';
import { connectAs, deleteObject, withObjects } from '../snapshots.ts';

/** How tools order the deletes of a CRD and its objects. */
export const ORDERS = {
  'objects first': (objects, crd) => objects().then(crd),
  'CRD first': (objects, crd) => crd().then(objects),
  together: (objects, crd) => Promise.all([objects(), crd()]),
};

/**
 * Installs a CRD, has a tool remove it with retries while somebody pastes each approval, and undoes that.
 * Resolves to the objects whose creation was acknowledged, and those that are there in the end.
 */
export async function uninstallAndUndo(plane, { order, choose, withWriter, note }) {
  const crd = await withObjects(plane, 1 + choose.below(8));
  const { name } = crd.metadata;
  const specsOf = async () =>
    Object.fromEntries((await listObjects(plane, crd)).map((one) => [one.metadata.name, one.spec]));
  const acknowledged = await specsOf();
  const inGit = Object.keys(acknowledged);
  const tool = connectAs(plane, 'tool');

  let isGone = false;
  const write = async () => {
    for (let n = 0; withWriter && !isGone; n++) {
      const created = await createObject(plane, crd, objectOf(crd, `late${n}`, { spec: { n } })).catch(() => {});
      if (created) acknowledged[created.metadata.name] = created.spec;
      await pause(choose.below(300));
    }
  };
  const writing = write();
  const deleteObjects = () =>
    Promise.all(inGit.map((one) => ifFound(deleteObject(tool, crd, one)).catch(() => note(`${order}: object held`))));
  const tokens = [];
  const tryDelete = () =>
    ifFound(deleteCrd(tool, name)).catch(async (error) => {
      const denial = readDenial(error);
      note(`${order}: CRD ${denial ? `denied by ${denial.rules}` : 'held up by a fault'}`);
      if (denial?.rules.includes('objects-deleted') && choose.chance(50)) tokens.push(denial.approvalToken);
    });
  await waitFor(`${name} to be removed`, async () => {
    await ORDERS[order](deleteObjects, tryDelete);
    for (const token of tokens.splice(0)) {
      await patchCrd(plane.api, name, { metadata: { annotations: { [APPROVAL_ANNOTATION]: token } } }).catch(() => {});
    }
    await pause(choose.below(1000));
    isGone = !(await findCrd(plane.api, name));
    return isGone;
  });
  await writing;

  // Restoring needs no server, but marking the CRD may, so a run is repeated as its own message says.
  await waitFor(
    `the undo of ${name}`,
    async () => (await cli(plane, ['undo', name, '--yes', '--to', scratch(plane)])).code === 0,
  );
  note(`${order}: undone`);
  return { acknowledged, restored: await specsOf() };
}
