
// Numbers and names, as they are shown.

const count = (number) => Math.round(number).toLocaleString("en-US");
const percent = (part, whole = 1) => (whole ? `${((100 * part) / whole).toFixed(1)} %` : "-");
const moment = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ");
const secondsOf = (text) => Date.parse(text) / 1000;

function scaled(number, base, units) {
  const power = Math.min(units.length - 1, Math.floor(Math.log(Math.max(1, number)) / Math.log(base) + 1e-9));
  return `${Number((number / base ** power).toPrecision(3))}${units[power]}`;
}
const bytes = (number) => scaled(number, 1000, [" B", " kB", " MB", " GB", " TB", " PB"]);
const brief = (number) => scaled(number, 1000, ["", "k", "M", "G"]);
const duration = (seconds) =>
  (seconds >= 86400 ? `${Number((seconds / 86400).toPrecision(3))} d` : scaled(seconds, 60, [" s", " min", " h"]));

const kindName = (kind) => (kind ?? "").replace("_", " ").replace(/^(ai|seo|http)\b/, (word) => word.toUpperCase());
const tag = (name) => name && html("span", { class: `tag ${name}` }, name);

// Buttons of which one is pressed. It gives the function that sets what there is to choose from.
function choice(element, choose) {
  let shown, chosen;
  return (names) => {
    if (!names.includes(chosen)) chosen = names[0];
    if (String(names) !== shown) {
      shown = String(names);
      element.replaceChildren(...names.map((name) =>
        html("button", { type: "button", click: () => { chosen = name; choose(); } }, name)));
    }
    for (const button of element.children) button.setAttribute("aria-pressed", button.textContent === chosen);
    return names.indexOf(chosen);
  };
}
