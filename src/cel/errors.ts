/** We cannot tell what the API server would answer. Unlike a CEL error, no operator or macro absorbs it. */
export class Undecidable extends Error {}

/** One instance, because rules absorb errors routinely and a stack trace is dear. */
export const RUNTIME_ERROR = new Error('CEL runtime error');

/** Raises an error that the API server would raise too. */
export function runtimeError(): never {
  throw RUNTIME_ERROR;
}

/** `reason` reaches users, so it must hold no field value. */
export function undecidable(reason: string): never {
  throw new Undecidable(reason);
}
