// The search language. An item is {fields, marks, from, until}: each field a list of texts.

const FIELDS = ["user", "sandbox", "credential", "network", "host", "event", "status", "reason", "image",
  "machine", "command", "seq", "since", "until"];
const MARKS = ["denied", "failed", "exposed", "held", "typed", "hidden", "cut", "suspect", "unsigned", "live"];
const SYNONYMS = {env: "credential", deny: "denied", refused: "denied", exit: "status"};
const synonym = word => Object.hasOwn(SYNONYMS, word) ? SYNONYMS[word] : word;
const TIME = /^\d{4}(-\d\d(-\d\d(T\d\d(:\d\d(:\d\d)?)?)?)?)?$/;
const quoted = value => /[\s"]/.test(value) ? `"${value.replace(/["\\]/g, "\\$&")}"` : value;
const literal = text => text.replace(/[.+?^${}()|[\]\\]/g, "\\$&").replaceAll("*", ".*");

// "1" must not find 127, nor "ben" benchmark. But "token" finds NPM_TOKEN.
function wordPattern(text) {
  const edge = "[\\p{L}\\p{N}]", isWord = new RegExp(edge, "u");
  const before = isWord.test(text[0]) ? `(?<!${edge})` : "", after = isWord.test(text.at(-1)) ? `(?!${edge})` : "";
  return new RegExp(before + literal(text) + after, "iu");
}

function termOf(not, field, value, text) {
  const term = {not, field, value, text};
  if (field === "is" && !MARKS.includes(term.value = synonym(value.toLowerCase())))
    term.fault = `is: takes ${MARKS.join(", ")}`;
  else if ((field === "since" || field === "until") && !TIME.test(term.value = value.replace(" ", "T")))
    term.fault = `${field}: takes a time such as 2026-01-05T09:30`;
  term.pattern = !field || field === "command" ? wordPattern(value)
    : new RegExp(field === "image" ? `(^|/)${literal(value)}($|[:@])` : `^${literal(value)}$`, "iu");
  return term;
}

function parseQuery(query) {
  // A status is typed as it is shown.
  query = query.replace(/(?<=^|\s)(?<!"[^"]*)(exited|timeout|interrupted) (\d+)(?=\s|$)/g, '"$1 $2"');
  return [...query.matchAll(/(-?)(?:([a-z]+):)?(?:"((?:[^"\\]|\\.)*)"?|(\S+))/gi)].flatMap(([text, minus, name, phrase, word]) => {
    const field = synonym((name || "").toLowerCase()), value = word ?? phrase.replace(/\\(.)/g, "$1");
    if (!value) return [];
    if (field === "is" || FIELDS.includes(field)) return termOf(!!minus, field, value, text);
    // Such as debian:12.
    if (name) return {...termOf(!!minus, "", `${name}:${value}`, text), unknown: name};
    const mark = word && synonym(word.toLowerCase());
    return MARKS.includes(mark) ? termOf(!!minus, "is", mark, text) : termOf(!!minus, "", value, text);
  });
}

function holds(term, item) {
  if (term.field === "is") return item.marks.includes(term.value);
  if (term.field === "since") return !item.until || item.until >= term.value;
  if (term.field === "until") return item.from.slice(0, term.value.length) <= term.value;
  if (term.field) return (item.fields[term.field] || []).some(text => term.pattern.test(text));
  return term.pattern.test(item.text ??= Object.entries(item.fields)
    .filter(([field]) => field !== "seq" && field !== "status").flatMap(([, texts]) => texts).join("\n"));
}

const matching = (items, terms) => items.filter(item => terms.every(term => !term.fault && holds(term, item) !== term.not));

