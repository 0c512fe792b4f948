/** A promise that the test resolves by calling its `open`. */
export function gate() {
  const opener = {};
  return Object.assign(new Promise((open) => Object.assign(opener, { open })), opener);
}
