/** The body of a failed API request. */
export interface Status {
  code?: number;
  reason?: string;
  message?: string;
  metadata?: { continue?: string };
  details?: { causes?: { reason?: string; field?: string; message?: string }[] };
}

/** The API server answered, with a failure. */
export class ApiError extends Error {
  readonly code: number;
  readonly status: Status;

  constructor(code: number, status: Status) {
    super(status.message || `the API server answered ${code}`);
    this.code = code;
    this.status = status;
  }

  static fromBody(code: number, body: string): ApiError {
    try {
      return new ApiError(code, { ...JSON.parse(body) });
    } catch {
      // An unrouted path gets plain text, and a proxy may send a page.
      return new ApiError(code, { message: `the API server answered ${code}: ${body.trim().slice(0, 200)}` });
    }
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

export function isConversionFailure(error: unknown): boolean {
  return hasCode(error, 500) && /conversion webhook for|request to convert CR/.test(error.message);
}

/** Resolves to undefined on 404. Only for named objects: a 404 on a list does not mean that it is empty. */
export async function ifFound<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasCode(error, 404)) return undefined;
    throw error;
  }
}
