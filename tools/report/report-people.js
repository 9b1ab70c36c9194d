// How people move through the site, and the links that it lacks.

function predictionResults({ clicks: { total, first, listed }, prefetches }) {
  const { pages, size, hits, hit_size: hitSize } = prefetches;
  return html(
    "p",
    { id: "predicted", class: "lead" },
    total
      ? [
          `Of ${counted(total, "click")}, `,
          strong(percent(first, total)),
          " went to the page predicted first, and ",
          strong(percent(listed, total)),
          " to one of those listed.",
        ]
      : "No session with a click has closed in this period.",
    pages > 0 &&
      ` Of ${counted(pages, "prefetched page")}, ` +
        `${count(hits)} ${hits === 1 ? "was" : "were"} then viewed; ` +
        `${bytes(Math.max(0, size - hitSize))} went unused.`,
  );
}

const peopleSection = (data) =>
  section(
    "people",
    "How people move",
    !FILTERS.some((name) => name !== "host" && view[name]) && predictionResults(data),
    data.pages.length
      ? table({
          id: "pages",
          rows: data.pages,
          key: "name",
          columns: [
            texts("Page", "name"),
            !view.path &&
              texts(
                "Where they go next, of those who go on",
                (row) => row.next[0]?.[0],
                (_, row) =>
                  row.next.map(([page, share]) => small(`${Math.round(100 * share)} % ${page}`)),
              ),
            numbers("Views", "views", count, { hasBar: true }),
            !view.path && numbers("First page", "entries"),
            !view.path &&
              numbers("Read for", "reading", (seconds) => duration(Math.round(seconds))),
          ],
        })
      : data.least_visitors === 1 && note("No person viewed a page in this period."),
    data.least_visitors > 1 &&
      note(`Pages that fewer than ${data.least_visitors} people opened are left out.`),
  );

const linkSection = ({ links, searches }) =>
  section(
    "links",
    "Links to add",
    html(
      "p",
      {},
      links.length
        ? "People looked for these pages in one place, turned back, " +
            "and found them in another. For the simulated gain, run footfall links."
        : `None so far, after ${counted(searches, "search", "searches")} by people. ` +
            "A link is suggested when several of them look for a page in the wrong place.",
    ),
    links.length > 0 &&
      table({
        id: "links",
        rows: links,
        key: (row) => `${row.host} ${row.target} ${row.expected}`,
        columns: [
          texts("Link to", (row) => row.host + row.target),
          texts("From", (row) => row.host + row.expected),
          texts("People now find it from", (row) => row.host + row.actual),
          numbers(
            "Looked there",
            "backtracks",
            (backtracks, row) => `${count(backtracks)} of ${count(row.visits)}`,
          ),
          numbers("Clicks saved for each of them", "clicks_saved", String),
        ],
      }),
    note("This advice is learned from all the traffic so far, whatever the period."),
  );
