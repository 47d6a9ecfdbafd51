/** @param {{text: string}} params */
export async function run({ text }) {
  return { text };
}
