/**
 * The lines that are not blank, trimmed, as many at a time as have arrived. This is not `readline`, which reads 1,024
 * lines ahead of a slow consumer, however long they are, and also breaks lines at U+2028.
 */
export async function* linesOf(
  chunks: AsyncIterable<Buffer>,
  onChunk?: (chunk: Buffer) => void,
): AsyncGenerator<string[]> {
  const decoder = new TextDecoder();
  let rest = '';
  for await (const chunk of chunks) {
    onChunk?.(chunk);
    const lines = decoder.decode(chunk, { stream: true }).split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    if (lines.length > 0) yield lines.map((line) => line.trim()).filter(Boolean);
  }
  if (rest.trim()) yield [rest.trim()];
}
