/** An entry of `status.details.causes`. In a denial, `reason` is a rule's id or one of the two below. */
export interface StatusCause {
  reason?: string;
  field?: string;
  message?: string;
}

/** The cause's message is the value of the annotation that approves the change. */
export const APPROVAL_TOKEN_CAUSE = 'approval-token';
/** The denial is only for now. The cause's message changes for as long as the server makes progress. */
export const RETRY_CAUSE = 'retry';
