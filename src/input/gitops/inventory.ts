import { dirname, relative, resolve, sep } from 'node:path';
import type { Fields } from '../../kube/documents/document.ts';
import { stringifyExact } from '../../kube/documents/exact-json.ts';
import { messageOf } from '../../util/errors.ts';
import { contentsOf, type Found, groupKind, type InputContents, writtenMetadata } from '../contents.ts';
import type { Input } from '../read-input.ts';
import { substitute } from './flux-kustomization.ts';
import type { Installer, Render } from './installer.ts';
import { FLUX_KUSTOMIZATION, type InstallerKind, installerKind, installerTitle, mayHoldInstaller } from './kinds.ts';
import { Reading, type Referred } from './reading.ts';

/** An object of the input, or one that an install renders. */
export interface InventoryEntry extends Found {
  parent?: Installation;
}

/** One installer in one state of the repository. */
export interface Installation extends InventoryEntry {
  /** The same in both states. */
  title: string;
  /** The input file and the installers that lead to it. It tells the namesakes of several clusters apart. */
  place: string;
  kind: InstallerKind;
  reading: Reading;
  /** Equal in both states if the change has not touched it. */
  digest: string;
  installer?: Installer;
  render?: Render;
  contents?: InputContents;
  /** Why it has no contents, and cannot get any. */
  failure?: string;
  /** It failed because helm or kustomize is missing, which says nothing about the repository. */
  lacksTool?: boolean;
}

const SUBSTITUTE = 'kustomize.toolkit.fluxcd.io/substitute';
const REFERRED = /^(source\.toolkit\.fluxcd\.io \w+|v1 ConfigMap|v1 Secret)$/;

/** The installers of one state of the repository, and the objects that they refer to, as far as they are known yet. */
export class Inventory {
  readonly installs: Installation[] = [];
  readonly checkout: string;
  readonly isAt: (url: string) => boolean;
  private readonly referred: InventoryEntry[] = [];
  /** Those of the input that an installer has also rendered. */
  private readonly foundAgain = new Set<Installation>();
  private pending: InventoryEntry[] = [];

  constructor(checkout: string, isAt: (url: string) => boolean, inputs: Input[]) {
    this.checkout = checkout;
    this.isAt = isAt;
    for (const input of inputs.filter(({ text }) => mayHoldInstaller(text) || /fluxcd|ConfigMap|Secret/.test(text))) {
      try {
        this.add(contentsOf([input]).others);
      } catch {
        // It may be a template of a chart that is installed. If it is not, reading the CRDs reports the fault.
      }
    }
  }

  add(objects: Found[], parent?: Installation): void {
    for (const found of objects) {
      if (installerKind(found.document)) this.pending.push({ ...found, parent });
      else if (REFERRED.test(groupKind(found.document))) this.referred.push({ ...found, parent });
    }
  }

  hasPending(kind?: string): boolean {
    return this.pending.some(({ document }) => !kind || groupKind(document) === kind);
  }

  /** Reads the installers that were found since the last time, or only Flux's Kustomizations among them. */
  async readPending(onlyKustomizations: boolean): Promise<void> {
    const isNext = ({ document }: InventoryEntry): boolean =>
      !onlyKustomizations || groupKind(document) === FLUX_KUSTOMIZATION;
    const next = this.pending.filter(isNext);
    this.pending = this.pending.filter((entry) => !isNext(entry));
    const rendered = this.filesOf(({ contents }) => contents !== undefined);
    // What a kustomization has rendered counts in place of its files.
    const counts = ({ parent, input }: InventoryEntry): boolean =>
      Boolean(parent || input.rendered) || !rendered.has(resolve(input.file ?? ''));
    const users = [...this.installs, ...[...this.pending, ...next].filter(counts)];
    for (const entry of next.filter(counts)) {
      this.addInstall(
        await this.read(entry, (named) => meantBy(entry, named.some(counts) ? named.filter(counts) : named, users)),
      );
    }
  }

  /** Equal installs in two overlays are two, but one that is reached in two ways is one. */
  private addInstall(install: Installation): void {
    const { parent } = install;
    const equal = this.installs.filter(({ digest }) => digest === install.digest);
    const isRepeat = (other: Installation): boolean =>
      // A root that applies its own folder finds itself again.
      ancestorsOf(install).includes(other) ||
      (other.parent?.digest === parent?.digest && inputFileOf(other) === inputFileOf(install));
    if (equal.some(isRepeat)) return;
    const parentFiles = this.filesOf((one) => one === parent);
    const inInput = equal.find((one) => !one.parent && !this.foundAgain.has(one) && parentFiles.has(inputFileOf(one)));
    if (inInput) this.foundAgain.add(inInput);
    else this.installs.push(install);
  }

  /** The absolute paths of the files that these installs read. */
  filesOf(accept: (install: Installation) => boolean): Set<string> {
    return new Set(
      this.installs.filter(accept).flatMap(({ reading }) => [...reading.files].map((file) => resolve(file))),
    );
  }

  /** A file often leaves the namespace to its kustomization. */
  private named(kind: string, name: string, namespace?: string): InventoryEntry[] {
    const named = this.referred.filter(
      ({ document }) => document.object.kind === kind && writtenMetadata(document).name === name,
    );
    const namespaceOf = ({ document }: Found): string | undefined => writtenMetadata(document).namespace;
    const exact = named.filter((one) => namespaceOf(one) === namespace);
    return exact.length > 0 ? exact : named.filter((one) => !namespace || !namespaceOf(one));
  }

  private async read(
    entry: InventoryEntry,
    choose: (named: InventoryEntry[]) => InventoryEntry[],
  ): Promise<Installation> {
    const kind = installerKind(entry.document) as InstallerKind;
    const { checkout, isAt } = this;
    const find = (...reference: [string, string, string?]): Referred[] =>
      choose(this.named(...reference)).map((found) => ({ found, object: asApplied(found) }));
    const reading: Reading = new Reading({ checkout, isAt, find });
    // A ConfigMap may hold the very variables that are replaced in it.
    const resolving = new Set<Installation>();
    const asApplied = ({ document, parent }: InventoryEntry): Fields => {
      const { labels, annotations } = writtenMetadata(document);
      const isExempt = [labels, annotations].some((marks) => marks?.[SUBSTITUTE] === 'disabled');
      if (!parent?.installer?.variables || isExempt || resolving.has(parent)) return document.object;
      if (!stringifyExact(document.object).includes('${')) return document.object;
      resolving.add(parent);
      const variables = parent.installer.variables(reading);
      resolving.delete(parent);
      return substitute(document.object, variables) as Fields;
    };
    const install: Installation = {
      ...entry,
      kind,
      reading,
      title: reading.record(installerTitle(entry.document)),
      place: entry.parent ? `${entry.parent.place} > ${entry.parent.title}` : relative(checkout, inputFileOf(entry)),
      digest: '',
    };
    try {
      const { spec } = asApplied(entry);
      if (!kind.read) throw new Error(kind.instead);
      install.installer = kind.read(writtenMetadata(entry.document), spec, reading);
      install.render = await install.installer.prepare(reading);
    } catch (error) {
      install.failure = messageOf(error);
      if (!install.installer) reading.record(entry.document.object.spec);
    }
    return { ...install, digest: reading.digest() };
  }
}

/** From the one in the input down to its parent. */
export function ancestorsOf({ parent }: InventoryEntry): Installation[] {
  return parent ? [...ancestorsOf(parent), parent] : [];
}

function inputFileOf(entry: InventoryEntry): string {
  return resolve((ancestorsOf(entry)[0] ?? entry).input.file ?? '');
}

/** How many of the folders and installers that lead to the one also lead to the other. */
function closeness(one: InventoryEntry, other: InventoryEntry): number {
  const [steps = [], others = []] = [one, other].map((entry) => [
    ...dirname(inputFileOf(entry)).split(sep),
    ...ancestorsOf(entry),
  ]);
  const parting = steps.findIndex((step, index) => step !== others[index]);
  return parting < 0 ? steps.length : parting;
}

/**
 * A repository for several clusters has namesakes, of which the closest is meant and comes last. Another is ruled out
 * only if it is closer to some other installer.
 */
function meantBy(user: InventoryEntry, named: InventoryEntry[], users: InventoryEntry[]): InventoryEntry[] {
  const toUser = (one: InventoryEntry): number => closeness(user, one);
  const closest = Math.max(...named.map(toUser));
  return named
    .filter((one) => toUser(one) === closest || !users.some((other) => closeness(other, one) > toUser(one)))
    .sort((a, b) => toUser(a) - toUser(b));
}
