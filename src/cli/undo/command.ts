import { Command, Option } from 'commander';
import { DEFAULT_FOLDER } from '../backup/command.ts';
import { withRecovery } from '../restore/command.ts';
import { collect, duration, withExamples } from '../shared/flags.ts';

export function undoCommand(): Command {
  const since = new Option('--since <duration>', 'every loss in this time, such as 2h, and not only the last');
  const history = new Option(
    '--history',
    "objects that were deleted in the last few minutes, from the API server's history",
  );
  const command = new Command('undo')
    .description(
      'Bring back what the last incident lost, or the last loss of some CRDs. It shows its plan and asks first. ' +
        'Safe to interrupt and run again.',
    )
    .argument('[crd...]', 'names of the CRDs, or patterns (default: those of the last incident)')
    .option('--snapshot <id>', 'the loss that this snapshot belongs to')
    .addOption(since.argParser(duration).conflicts('snapshot'))
    .addOption(history.conflicts(['snapshot', 'since']))
    .option(
      '-n, --namespace <name>',
      "crd-keeper's namespace (default: that of the install); with --history, only the objects in this one (repeatable)",
      collect,
    )
    .option('--name <name>', 'with --history, only the objects with this NAME or NAMESPACE/NAME (repeatable)', collect)
    .option('--overwrite', 'after a delete, replace objects that exist with other content')
    .option('--to <folder>', 'folder in which Terminating objects are saved before they are released', DEFAULT_FOLDER)
    .action(async (crds, flags) => (await import('./run.ts')).runUndo(crds, flags));
  return withExamples(
    withRecovery(command),
    'undo',
    "undo '*.strimzi.io' --since 2h",
    'undo certificates.cert-manager.io --snapshot 20270131-120000-9f3c1a --dry-run',
    'undo certificates.cert-manager.io --history -n shop',
  );
}
