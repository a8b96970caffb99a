// This module formats values for display, and has small numeric and naming utilities.

/** Formats `value` with `digits` decimal places, without the sign of a negative zero. */
export const formatFixed = (value, digits = 2) => value.toFixed(digits).replace(/^-(?=[0.]+$)/, "");

/** Formats `proportion` as a percentage with one decimal place. */
export const formatPercent = (proportion) => `${formatFixed(100 * proportion, 1)}%`;

/** Formats `value` with at most four significant digits. */
export const formatSignificant = (value) => String(Number(value.toPrecision(4)));

/** Formats `amount` as dollars, such as "-$1,234.5". */
export const formatDollars = (amount) =>
  `${amount < 0 ? "-" : ""}$${Math.abs(amount).toLocaleString("en", { maximumFractionDigits: 2 })}`;

/** Limits `value` to the range from `low` to `high`. */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Formats an object as comma-separated "name: value" pairs. */
export const formatEntries = (values) =>
  Object.entries(values)
    .map(([name, value]) => `${name}: ${value}`)
    .join(", ");

/** Returns a copy of `items` in descending order of `getSortKey(item)`. */
export const sortDescending = (items, getSortKey) =>
  [...items].sort((a, b) => getSortKey(b) - getSortKey(a));

/** Formats `count` with thousands separators. */
export const formatInteger = (count) => count.toLocaleString("en");

/** Formats a p-value in APA style, such as ".042" or "< .001". */
export const formatPValue = (p) => (p < 0.001 ? "< .001" : formatFixed(p, 3).replace(/^0/, ""));

/** Returns the first name not in `existingNames`, counting up from `suffix`; 1 is omitted. */
export function createUniqueName(baseName, existingNames, suffix = 1) {
  const name = suffix > 1 ? `${baseName} ${suffix}` : baseName;
  const isTaken = existingNames.some((existingName) => existingName.trim().toLowerCase() === name);
  return isTaken ? createUniqueName(baseName, existingNames, suffix + 1) : name;
}
