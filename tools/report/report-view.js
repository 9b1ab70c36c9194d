// The view: all that the reader has chosen. It lives in the address bar, so that it can be shared.

const DIMENSIONS = {
  actor: ["Actor", "Actors"],
  kind: ["Kind", "Kinds"],
  client: ["Address", "Addresses"],
  network: ["Network", "Networks"],
  owner: ["Owner", "Owners"],
  agent: ["User agent", "User agents"],
  host: ["Site", "Sites"],
  path: ["Path", "Paths"],
};
const PERIOD = ["from", "to", "last", "spike"];
const FILTERS = ["who", ...Object.keys(DIMENSIONS)];
// What is kept on a move to other traffic, besides the period.
const PREFERENCES = ["tz", "measure"];

const picked = (object, names) =>
  Object.fromEntries(names.flatMap((name) => (object[name] ? [[name, object[name]]] : [])));
const cleared = (names) => Object.fromEntries(names.map((name) => [name, null]));

function viewInAddress() {
  const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  // As on the command line, a time with no offset is UTC.
  for (const end of ["from", "to"])
    if (/:\d\d$/.test(given[end]) && !/[+-]\d\d:\d\d$/.test(given[end])) given[end] += "Z";
  return PERIOD.some((name) => given[name]) ? given : { ...embedded.opening, ...given };
}
let view = viewInAddress();

const isFiltered = () => FILTERS.some((name) => view[name]);
const subjectOf = () => embedded.subjects.find((name) => view[name]);
const whoName = () => CLASSES.find(({ who }) => who === view.who)?.name ?? "Robots";

const queryString = (values) => String(new URLSearchParams(picked(values, Object.keys(values))));
const addressOf = (wanted) =>
  `#${queryString(wanted).replaceAll("%3A", ":").replaceAll("%2F", "/")}`;

// Addresses of other views: with some choices changed, of another period, and of other traffic.
const changed = (changes) => addressOf({ ...view, ...changes });
const during = (period) => changed({ ...cleared([...PERIOD, "q"]), ...period });
const about = (filters, kept = FILTERS) =>
  addressOf({ ...picked(view, [...PERIOD, ...PREFERENCES, ...kept]), ...filters });

// Makes a small choice, such as a table's order, which the Back button skips.
function adjust(changes) {
  history.replaceState(null, "", changed(changes));
  view = viewInAddress();
  follow();
}

const link = (href, ...children) => html("a", { href }, children);

// Buttons of which one is pressed. `options` has a text for each value; the first is the default.
const chosen = (name, options) =>
  Object.hasOwn(options, view[name]) ? view[name] : Object.keys(options)[0];
const choice = (name, label, options) =>
  html(
    "div",
    { class: "choice", role: "group", "aria-label": label },
    Object.entries(options).map(([value, text], n) =>
      button(text, () => adjust({ [name]: n ? value : null }), {
        "data-key": value,
        "aria-pressed": value === chosen(name, options),
      }),
    ),
  );

// A form that is handled here, and is given its fields' values and the button that was pressed.
const form = (attributes, handle, ...children) =>
  html(
    "form",
    {
      ...attributes,
      submit: (event) => {
        event.preventDefault();
        handle(Object.fromEntries(new FormData(event.currentTarget, event.submitter)));
      },
    },
    children,
  );
