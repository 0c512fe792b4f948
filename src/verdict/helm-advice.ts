import { command } from '../kube/command.ts';
import { fluxOwner, helmOwner, releaseTitle } from '../kube/ownership.ts';
import { oneLine } from '../kube/text.ts';
import type { Crd } from '../kube/types.ts';
import type { Advice } from '../rules/rule.ts';

/** The ways forward from a denied delete of a CRD that a Helm release owns. */
export function helmAdvice({ metadata }: Crd): Advice[] {
  const release = helmOwner(metadata);
  if (!release) return [];
  const flux = fluxOwner(metadata);
  const owner = `Helm release ${releaseTitle(release)} owns this CRD${flux ? `, through Flux's HelmRelease ${releaseTitle(flux)}` : ''}`;
  const remark = {
    text: oneLine(`${owner}. Finishing an uninstall deletes the objects that the release itself holds.`),
  };
  // Flux stores a release in the HelmRelease's namespace, unless it is told otherwise. `helm keep` then looks further.
  const target = [release.name, '-n', (flux ?? release).namespace];
  const keep = command('crd-keeper', 'helm', 'keep', ...target);
  if (flux) {
    return [
      remark,
      { text: 'To let the uninstall finish and keep its CRDs', command: keep },
      { text: 'To bring the release back, do that too, and have its HelmRelease in Git again.' },
    ];
  }
  // Without a revision, Helm would go back to the one before. No double quotes: Helm escapes them in a warning.
  const revision = `$(${command('helm', 'get', 'all', ...target)} --template '{{.Release.Version}}')`;
  return [
    remark,
    { text: 'To let the uninstall finish and keep its CRDs', command: keep },
    {
      text: 'Then, to finish it or to clear away a failed atomic install',
      command: command('helm', 'uninstall', ...target),
    },
    { text: 'To undo a failed uninstall', command: `${command('helm', 'rollback', ...target)} ${revision}` },
  ];
}
