// A table that sorts and filters. Its order, its filter and its length are part of the view.

const FIRST_ROWS = 10;
// A table this short needs no filter.
const UNFILTERED_ROWS = 3;

let isPrinting = false;

// The three kinds of column. `value` is what it sorts by: a field's name or a function of the row.
// `show` is given that value and the row.
const texts = (title, value, show, more) => ({ title, value: getter(value), show, ...more });
const numbers = (title, value, show = count, more) =>
  texts(title, value, show, { isNumber: true, ...more });
const times = (title, value, show = moment) => texts(title, value, show, { isTime: true });
const getter = (value) => (typeof value === "string" ? (row) => row[value] : value);

function cell(column, row, rows) {
  const value = column.value(row);
  const most = column.hasBar && Math.max(...rows.map(column.value));
  return html(
    "td",
    {
      class: column.isNumber ? "number" : column.isTime ? "time" : null,
      "data-title": column.title,
      style: most ? `--part: ${(100 * value) / most}%` : null,
    },
    value == null ? "-" : (column.show?.(value, row) ?? value),
  );
}

// The words as they are on the screen: a cell or a line of its own ends one.
function wordsIn(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  const words = [...node.childNodes].map(wordsIn).join("");
  return ["TD", "SMALL"].includes(node.nodeName) ? ` ${words} ` : words;
}

// `rows` come in their default order; with `isCut`, the server may have left some out. The text is
// `none` if there are no rows, and `whereToLook` if none matches. `choices` go beside the filter.
function table({
  id,
  label = id,
  columns,
  rows,
  key,
  whereToLook = () => "Nothing matches.",
  none = "None.",
  firstRows = FIRST_ROWS,
  isCut = true,
  choices,
}) {
  const [sort, filter, all] = ["sort", "filter", "all"].map((part) => `${part}-${id}`);
  columns = columns.filter(Boolean);
  const by = columns.find((column) => column.title === view[sort]?.replace(/^-/, ""));
  const sign = view[sort]?.startsWith("-") ? -1 : 1;
  const order = (a, b) =>
    by.isNumber || by.isTime ? a - b : String(a).localeCompare(b, "en", { numeric: true });
  const sorted = by ? [...rows].sort((a, b) => sign * order(by.value(a), by.value(b))) : rows;

  const line = (row) =>
    html(
      "tr",
      { "data-key": getter(key)(row) },
      columns.map((column) => cell(column, row, rows)),
    );
  const words = (view[filter] ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const hasWords = (row) => {
    const text = wordsIn(line(row)).toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const found = words.length ? sorted.filter(hasWords) : sorted;
  const isWhole = !isCut || rows.length < embedded.most_rows || words.length > 0;
  const showMore = `Show ${isWhole ? "all" : "the top"} ${count(found.length)}`;

  function heading(column) {
    const descends = column === by ? sign > 0 : column.isNumber || column.isTime;
    return html(
      "th",
      {
        scope: "col",
        class: column.isNumber ? "number" : null,
        "aria-sort": column === by ? (sign > 0 ? "ascending" : "descending") : null,
      },
      button(column.title, () => adjust({ [sort]: `${descends ? "-" : ""}${column.title}` })),
    );
  }

  return html(
    "div",
    { id: `${id}-table` },
    form(
      { class: "bar" },
      () => {},
      choices,
      (rows.length > UNFILTERED_ROWS || Boolean(view[filter] || choices)) &&
        html("input", {
          type: "search",
          placeholder: "Filter",
          "aria-label": `Filter ${label}`,
          value: view[filter] ?? "",
          input: (event) => adjust({ [filter]: event.target.value }),
        }),
      found.length > firstRows &&
        button(view[all] ? "Show fewer" : showMore, () =>
          adjust({ [all]: view[all] ? null : "1" }),
        ),
    ),
    rows.length > 0 &&
      html(
        "table",
        { "aria-label": label },
        html("thead", {}, html("tr", {}, columns.map(heading))),
        html("tbody", {}, found.slice(0, view[all] ? Infinity : firstRows).map(line)),
      ),
    !found.length &&
      html("div", { class: "faint" }, rows.length ? whereToLook(view[filter].trim()) : none),
  );
}
