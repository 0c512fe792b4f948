import { resolve } from 'node:path';
import type { Fields } from '../../kube/documents/document.ts';
import { messageOf } from '../../util/errors.ts';
import { contentsOf, type Found, groupKind, type InputContents, writtenMetadata } from '../contents.ts';
import type { Input } from '../read-input.ts';
import { substitute } from './flux-kustomization.ts';
import type { Installer, Render } from './installer.ts';
import { FLUX_KUSTOMIZATION, type InstallerKind, installerKind, installerTitle, mayHoldInstaller } from './kinds.ts';
import { Reading, type Repository } from './reading.ts';

/** An object of the input, or one that an install renders. */
export interface InventoryEntry extends Found {
  parent?: Installation;
}

/** One installer in one state of the repository. */
export interface Installation extends InventoryEntry {
  /** The same in both states. */
  title: string;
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

const REFERRED = /^(source\.toolkit\.fluxcd\.io \w+|v1 ConfigMap|v1 Secret)$/;

/** The installers of one state of the repository, and the objects that they refer to, as far as they are known yet. */
export class Inventory implements Repository {
  readonly installs: Installation[] = [];
  readonly checkout: string;
  readonly isAt: (url: string) => boolean;
  private readonly referred: InventoryEntry[] = [];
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
    for (const entry of next) {
      // What a kustomization has rendered counts in place of its files.
      if (!entry.parent && !entry.input.rendered && rendered.has(resolve(entry.input.file ?? ''))) continue;
      const install = await this.read(entry);
      // A root that applies its own folder finds itself again.
      if (!this.installs.some(({ digest }) => digest === install.digest)) this.installs.push(install);
    }
  }

  /** The absolute paths of the files that these installs read. */
  filesOf(accept: (install: Installation) => boolean): Set<string> {
    return new Set(
      this.installs.filter(accept).flatMap(({ reading }) => [...reading.files].map((file) => resolve(file))),
    );
  }

  /** A file often leaves the namespace to its kustomization. What was rendered is found later, and so comes first. */
  find(kind: string, name: string, namespace?: string): { found: Found; object: Fields } | undefined {
    const named = this.referred.filter(
      ({ document }) => document.object.kind === kind && writtenMetadata(document).name === name,
    );
    const namespaceOf = ({ document }: Found): string | undefined => writtenMetadata(document).namespace;
    const found =
      named.findLast((one) => namespaceOf(one) === namespace) ??
      named.findLast((one) => !namespace || !namespaceOf(one));
    // A ConfigMap or a Secret may hold the variables itself, so they are not replaced in it.
    const isData = kind === 'ConfigMap' || kind === 'Secret';
    return found && { found, object: isData ? found.document.object : asApplied(found) };
  }

  private async read(entry: InventoryEntry): Promise<Installation> {
    const kind = installerKind(entry.document) as InstallerKind;
    const reading = new Reading(this);
    const install: Installation = {
      ...entry,
      kind,
      reading,
      title: reading.record(installerTitle(entry.document)),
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

function asApplied({ document, parent }: InventoryEntry): Fields {
  const variables = parent?.installer?.variables?.();
  return variables ? (substitute(document.object, variables) as Fields) : document.object;
}
