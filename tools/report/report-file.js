// A saved report. It has one period and its largest rows, and answers from those.

function networkPrefix(text) {
  const address = text.split("/")[0].toLowerCase();
  if (!address.includes(":")) return address.replace(/\d+$/, "");
  const [head, tail = []] = address.split("::").map((part) => part.split(":").filter(Boolean));
  const zeros = Array(Math.max(0, 8 - head.length - tail.length)).fill("0");
  return String([...head, ...zeros, ...tail].slice(0, 4).map((group) => parseInt(group, 16)));
}

// A robot's top addresses and paths are rows too, though only of its own requests.
function rowsInFile(dimension) {
  const ofActors = embedded.actors.flatMap((actor) =>
    (actor[`${dimension}s`] ?? []).map((row) => ({
      ...row,
      is_partial: true,
      main: { ...actor.main, campaign: null, requests: row.requests },
    })),
  );
  const rows = [...embedded[`${dimension}s`], ...ofActors];
  return rows.filter((row, n) => rows.findIndex(({ name }) => name === row.name) === n);
}

function searchFile(text) {
  const matches = (dimension, { name }) =>
    isAddress(text)
      ? (dimension === "client" && name === text.toLowerCase()) ||
        (dimension === "network" && networkPrefix(name) === networkPrefix(text))
      : nameIn(dimension, name).toLowerCase().includes(text.toLowerCase());
  return Object.keys(DIMENSIONS).flatMap((dimension) =>
    rowsInFile(dimension)
      .filter((row) => row.name && matches(dimension, row))
      .slice(0, FIRST_ROWS)
      .map((row) => ({ ...row, dimension })),
  );
}

const moreSection = (command) => section("more", "For more", command);

function subjectInFile(dimension) {
  const row = rowsInFile(dimension).find((each) => exact(each) === view[dimension]);
  const reasons = (row?.main?.reasons ?? []).map((text) => ({
    text,
    traffic_class: row.main.traffic_class,
  }));
  return [
    row && subject({ subject: { row, reasons } }),
    row?.clients &&
      section("places", "Its top addresses", groupTable("places", "client", row.clients)),
    row?.paths && section("paths", "Its top paths", groupTable("paths", "path", row.paths)),
    moreSection(whereToLook(view.client ?? "", Boolean(row))),
  ];
}

// The address bar holds the view, so these cannot be links.
function contents() {
  const titles = {
    robots: "Robots",
    ledger: "Crawler ledger",
    places: "Addresses",
    paths: "Paths",
    people: "People",
    links: "Links to add",
    terms: "Words",
  };
  return html(
    "nav",
    { id: "pages", "aria-label": "Sections" },
    Object.entries(titles).map(([id, title]) => button(title, () => $(id).scrollIntoView())),
  );
}

function fileSections(data) {
  const dimension = subjectOf();
  if (view.q) return foundSection(searchFile(view.q));
  if (dimension) return subjectInFile(dimension);
  if (view.from || view.to) return [openedSpike(data.spikes), moreSection(periodCommand())];
  return [
    contents(),
    overview(data),
    spikeSection(data),
    groupSection("robots", "Who the robots are", data),
    ledgerSection(data),
    groupSection("places", "Where robots come from", data),
    section("paths", "Where robots cost the most", groupTable("paths", "path", data.paths)),
    defenceSection(data),
    peopleSection(data),
    linkSection(data),
    rejectSection(data),
  ];
}
