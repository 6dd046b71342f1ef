// Tensors that a framework's training loop keeps until it ends, and then frees by itself. They are no leak.

const held = new Set<object>();
const total = { count: 0, bytes: 0 };

export const heldByLoops: Readonly<typeof total> = total;

/** Counts the tensor once, however often it is named. Returns the function that stops counting it. */
export function noteHeld(tensor: object, bytes: number): () => void {
  if (held.has(tensor)) return () => {};
  held.add(tensor);
  total.count++;
  total.bytes += bytes;
  return () => {
    held.delete(tensor);
    total.count--;
    total.bytes -= bytes;
  };
}
