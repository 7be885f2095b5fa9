/** @typedef {{x: number, y: number, width: number, height: number}} Box */

/**
 * Divides a box among items by their amounts, which must be above zero. It cuts
 * across the longer side, so pieces stay squarish and neighbours stay together.
 * @template {{amount: number}} Item
 * @param {Item[]} items
 * @param {Box} box
 * @returns {{item: Item, box: Box}[]}
 */
export function divide(items, box) {
  if (items.length <= 1) return items.map((item) => ({ item, box }));
  const total = items.reduce((sum, item) => sum + item.amount, 0);
  let cut = 0;
  let before = 0;
  for (const { amount } of items.slice(0, -1)) {
    if (cut > 0 && before + amount / 2 >= total / 2) break;
    before += amount;
    cut++;
  }
  const [first, second] = split(box, before / total);
  return [...divide(items.slice(0, cut), first), ...divide(items.slice(cut), second)];
}

/**
 * @param {Box} box
 * @param {number} share
 * @returns {[Box, Box]}
 */
function split(box, share) {
  if (box.width >= box.height) {
    const width = box.width * share;
    return [{ ...box, width }, { ...box, x: box.x + width, width: box.width - width }];
  }
  const height = box.height * share;
  return [{ ...box, height }, { ...box, y: box.y + height, height: box.height - height }];
}
