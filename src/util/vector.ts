// A vector is stored as base64 of its 32-bit floats, which is a quarter the length of its numbers as JSON.

export const encodeVector = (values: ArrayLike<number>): string =>
  Buffer.from(Float32Array.from(values).buffer).toString('base64');

export function decodeVector(text: string): Float32Array {
  const bytes = Buffer.from(text, 'base64');
  return new Float32Array(bytes.buffer.slice(bytes.byteOffset, bytes.byteOffset + bytes.length));
}

/** Nine digits tell any two 32-bit floats apart, and as doubles they would print with seventeen. */
export function numbersOf(text: string): number[] {
  return Array.from(decodeVector(text), (value) => {
    const places = 8 - Math.floor(Math.log10(Math.abs(value)));
    const scale = 10 ** places;
    return places >= 0 && places <= 22 ? Math.round(value * scale) / scale : value;
  });
}

export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let index = 0; index < a.length; index++) sum += (a[index] as number) * (b[index] as number);
  return sum;
}
