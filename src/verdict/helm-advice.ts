import { helmOwner } from '../kube/ownership.ts';
import { command, oneLine } from '../kube/text.ts';
import type { Crd } from '../kube/types.ts';
import type { Advice } from '../rules/rule.ts';

/** The ways forward from a denied delete of a CRD that a Helm release owns. */
export function helmAdvice({ metadata }: Crd): Advice[] {
  const release = helmOwner(metadata);
  if (!release) return [];
  const target = command(release.name, '-n', release.namespace);
  // Without a revision, Helm would go back to the one before. No double quotes: Helm escapes them in a warning.
  const revision = `$(helm get all ${target} --template '{{.Release.Version}}')`;
  return [
    {
      text: oneLine(
        `Helm release ${release.namespace}/${release.name} owns this CRD. An uninstall still deletes the objects that the release itself holds.`,
      ),
    },
    { text: 'To let the uninstall finish and keep the CRD', command: `crd-keeper helm keep ${target}` },
    { text: 'To undo a failed uninstall', command: `helm rollback ${target} ${revision}` },
  ];
}
