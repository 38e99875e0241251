/** Computes once for each cached object. They are never modified, so identity is version. */
export function memo<K extends object, V>(compute: (object: K) => V): (object: K) => V {
  const results = new WeakMap<K, V>();
  return (object) => {
    const known = results.get(object);
    if (known !== undefined) return known;
    const result = compute(object);
    results.set(object, result);
    return result;
  };
}
