/** A URL may hold a password or a token, and what is printed may end up in a log or a comment on a pull request. */
export function withoutLogins(message: string): string {
  return message.replace(/:\/\/[^/\s]*@/g, '://');
}
