// Finding a name from a few typed letters, on both pages.
const tidied = (text) => text.normalize("NFC").trim().replace(/\s+/g, " ");
const unaccented = (text) => nameKey(text).normalize("NFD").replace(/\p{M}/gu, "");
const wordsOf = (text) => unaccented(text).match(/[\p{L}\p{N}]+/gu) ?? [];

/** What all spellings of one name share, as in Python's `name_key`. */
export const nameKey = (text) => tidied(text.normalize("NFKC").replaceAll("_", " ")).toLowerCase();

/** Whether each part begins a word of its own, as `to di` does in Toxicodendron diversilobum. 1 does not begin 12. */
function begin(parts, name) {
  const words = wordsOf(name);
  return parts.every((part) => {
    const place = words.findIndex((word) => (/\d$/.test(part) ? word === part : word.startsWith(part)));
    return place >= 0 && words.splice(place, 1);
  });
}

/** The choices, each with its `name` and `text`. One is `loose` if the typed letters lie only inside its words. */
export function search(typed, names, most) {
  const key = nameKey(typed);
  const parts = wordsOf(typed).sort((one, other) => other.length - one.length);
  const pieces = unaccented(typed).split(" ");
  const same = names.filter((name) => nameKey(name) === key);
  const close = new Set([...same, ...names.filter((name) => parts.length && begin(parts, name))]);
  const inside = names.filter((name) => pieces.every((piece) => unaccented(name).includes(piece)));
  const found = [...new Set([...close, ...inside])].slice(0, most);
  const choices = found.map((name) => ({ name, text: name, loose: !close.has(name) }));
  if (key && !same.length) choices.push({ name: tidied(typed), text: `New species: ${tidied(typed)}`, isNew: true });
  return choices;
}
