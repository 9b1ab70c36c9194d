
// A table that sorts and filters. New rows leave its order, its filter and the focus as they are.
// A column has a `title` and a `key` or a `value`, and may have `show`, `isNumber` and `class`.

function table(element, label, firstRows = 10) {
  let columns = [], rows = [], sort = null, isOpen = false, drawn;
  const valueOf = (column, row) => (column.value ? column.value(row) : row[column.key]);
  const filter = html("input", { type: "search", placeholder: "Filter", "aria-label": `Filter ${label}`, input: draw });
  const more = html("button", { type: "button", click: () => { isOpen = !isOpen; draw(); } });
  const [head, body] = [html("tr"), html("tbody")];
  element.append(
    html("div", { class: "bar" }, filter, more),
    html("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": label },
      html("table", {}, html("thead", {}, head), body)));

  function sortBy(column) {
    sort = { title: column.title, sign: sort?.title === column.title ? -sort.sign : column.isNumber ? -1 : 1 };
    draw();
  }

  function cell(column, row) {
    const value = valueOf(column, row), most = column.most;
    const style = most ? `--part: ${(100 * value) / most}%` : null;
    return fill(html("td", { class: column.isNumber ? "number" : column.class ?? "wide", style }), {},
      [value == null ? "-" : column.show ? column.show(value, row) : value]);
  }

  function draw() {
    const wanted = filter.value.toLowerCase();
    const found = rows.filter((row) => Object.values(row).flat(2).join(" ").toLowerCase().includes(wanted));
    const by = columns.find((column) => column.title === sort?.title);
    const order = (a, b) => (by.isNumber ? a - b : String(a).localeCompare(b, "en", { numeric: true }));
    if (by) found.sort((a, b) => sort.sign * order(valueOf(by, a), valueOf(by, b)));
    columns.forEach((column, n) => head.children[n].setAttribute(
      "aria-sort", column === by ? (sort.sign > 0 ? "ascending" : "descending") : "none"));
    const focused = [...body.querySelectorAll("button")].indexOf(document.activeElement);
    body.replaceChildren(...found.slice(0, isOpen ? Infinity : firstRows).map((row) =>
      html("tr", {}, columns.map((column) => cell(column, row)))));
    body.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
    if (!found.length) body.append(html("tr", {}, html("td", { colspan: columns.length }, "Nothing matches.")));
    more.hidden = found.length <= firstRows;
    more.textContent = isOpen ? "Show fewer" : `Show all ${found.length}`;
  }

  return (newColumns, newRows) => {
    const titles = String(newColumns.map((column) => column.title));
    if (titles !== drawn) {
      drawn = titles;
      head.replaceChildren(...newColumns.map((column) => html("th", { scope: "col", class: column.isNumber ? "number" : null },
        html("button", { type: "button", click: () => sortBy(column) }, column.title))));
      const first = newColumns.find((column) => column.isLeading);
      sort = first ? { title: first.title, sign: -1 } : null;
    }
    columns = newColumns.map((column) => ({
      ...column, most: column.hasBar && Math.max(...newRows.map((row) => valueOf(column, row))),
    }));
    rows = newRows;
    element.hidden = !rows.length;
    draw();
  };
}
