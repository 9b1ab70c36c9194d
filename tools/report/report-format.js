// Formatting numbers, times and names, and the small elements that all sections use.

const count = (number) => Math.round(number).toLocaleString("en-US");
const counted = (number, noun, plural = `${noun}s`) =>
  `${count(number)} ${Math.round(number) === 1 ? noun : plural}`;
const percent = (part, whole = 1) =>
  whole ? `${((100 * part) / whole).toFixed(1).replace(/^0\.0$/, part ? "< 0.1" : "0")} %` : "-";
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

function scaled(number, base, units) {
  const rounded = (value) => Number(value.toPrecision(3));
  const power = units.findIndex(
    (_, n) => rounded(number / base ** n) < base || n === units.length - 1,
  );
  return `${rounded(number / base ** power)}${units[power]}`;
}
const bytes = (number) => scaled(number, 1000, [" B", " kB", " MB", " GB", " TB", " PB"]);
const brief = (number) => scaled(number, 1000, ["", "k", "M", "G"]);

function duration(seconds) {
  const [length, unit] = [
    [DAY, "d"],
    [HOUR, "h"],
    [MINUTE, "min"],
  ].find(([each]) => seconds >= each) ?? [1, "s"];
  return `${Number((seconds / length).toFixed(seconds < 1 ? 3 : 1))} ${unit}`;
}

// Times are seconds since 1970, and are shown in the zone that the view names.
const isLocal = () => view.tz === "local";
const zoneName = () => (isLocal() ? Intl.DateTimeFormat().resolvedOptions().timeZone : "UTC");
const zoneOffset = (time) => (isLocal() ? -MINUTE * new Date(time * 1000).getTimezoneOffset() : 0);
const iso = (time) => `${new Date(time * 1000).toISOString().slice(0, -5)}Z`;
const dayOf = (time) => iso(time).slice(0, 10);
const instant = (time) =>
  iso(time + zoneOffset(time))
    .slice(0, -1)
    .replace("T", " ");
const moment = (time) => instant(time).slice(0, -3);
const secondsOf = (text) => Date.parse(text) / 1000;

// NaN unless it is a date that exists, perhaps with a time and an offset.
function typedTime(text) {
  const found = /^(\d{4}-\d\d-\d\d)(?:[ T]+(\d\d?)(:\d\d(?::\d\d)?))? ?(Z|[+-]\d\d:\d\d)?$/.exec(
    text.trim(),
  );
  if (!found) return NaN;
  const [, date, hour = "0", rest = ":00", offset = isLocal() ? "" : "Z"] = found;
  const exists = secondsOf(date) >= 0 && iso(secondsOf(date)).startsWith(date);
  return exists ? secondsOf(`${date}T${hour.padStart(2, "0")}${rest}${offset}`) : NaN;
}

// The traffic classes, by their stored numbers.
const CLASSES = [
  { who: "people", name: "People", colour: "green" },
  { who: "declared", name: "Declared robots", colour: "blue", isRobot: true },
  { who: "disguised", name: "Disguised robots", colour: "orange", isRobot: true },
  { who: "mail_proxies", name: "Mail proxies", colour: "violet" },
  { who: "unattributable", name: "Unattributable", colour: "grey" },
  { who: "unjudged", name: "Undecided so far", colour: "pale" },
];
const classesOf = (data) => [...data.parties.slice(0, -1), data.unjudged];
const totalOf = (data) => data.parties.at(-1);

const BLANK_NAMES = {
  path: "Not HTTP",
  agent: "No user agent",
  owner: "Unknown owner",
  host: "No site named",
};

const kindName = (kind) =>
  kind.replaceAll("_", " ").replace(/^(ai|seo|http)\b/, (word) => word.toUpperCase());

const UNNAMED = new Map([
  ["scanner", "Scanners"],
  ["disguised", "Other disguised robots"],
]);

// An actor is its kind, a space and its name, if it has one.
function actorName(actor) {
  const [kind, ...name] = actor.split(" ");
  const unnamed = UNNAMED.get(kind) ?? `Unnamed (${kindName(kind)})`;
  return kind === "impostor"
    ? `Impostors of ${name.join(" ") || "a crawler"}`
    : name.join(" ") || unnamed;
}

function nameIn(dimension, name) {
  if (dimension === "actor") return actorName(name);
  if (dimension === "kind") return kindName(name);
  if (name === "-" && dimension !== "agent") return "No address in the log";
  return name || BLANK_NAMES[dimension];
}

const joined = (...parts) => parts.filter(Boolean).join(" · ");
const sentence = (text) =>
  `${text[0].toUpperCase()}${text.slice(1)}${/[.!?]$/.test(text) ? "" : "."}`;
const small = (...children) => children.flat().some(Boolean) && html("small", {}, children);
const strong = (text) => html("b", {}, text);
const tag = (kind, text = kind) =>
  Boolean(kind) && [" ", html("span", { class: `tag ${kind}` }, text)];
// footfall only lists. What the server did is in the log's statuses.
const listedTag = (action) => tag(action, `on the ${action} list`);
const subheading = (text) => html("h3", {}, text);
const lead = (...children) => html("p", { class: "lead" }, children);
const faint = (...children) => html("span", { class: "faint" }, children);
const errorNote = (text) => html("p", { class: "bad", role: "alert" }, text);
const button = (text, click, more) => html("button", { type: "button", click, ...more }, text);
const field = (label, attributes) =>
  html("label", {}, `${label} `, html("input", { autocomplete: "off", ...attributes }));
