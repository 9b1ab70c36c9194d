// The tables of who made the traffic and where it went. Every name in them is a link.

const GROUPINGS = {
  robots: ["actor", "kind"],
  places: ["client", "network", "owner", "agent", "host"],
};
const NO_GROUPS = {
  owner: "No owner is known. networks.database names them.",
  host: "The log names no site.",
};

// There is nothing to group by what the view has fixed.
const canGroupBy = (name) => !view[name] && !(view.client && ["network", "owner"].includes(name));
const groupings = (id) =>
  Object.fromEntries(GROUPINGS[id].filter(canGroupBy).map((name) => [name, DIMENSIONS[name][1]]));
const grouping = (id) => chosen(id, groupings(id));

// What the log has no field for, or never shows, is left out.
function costColumns(rows) {
  const has = (cost) => rows.some((row) => row[cost]);
  const time = has("upstream_seconds") ? "upstream_seconds" : "request_seconds";
  return [
    numbers("Requests", "requests", count, { hasBar: true }),
    numbers("Bytes", "size", bytes, { hasBar: true }),
    has(time) && numbers("Server time", time, duration, { hasBar: true }),
    has("errors") && numbers("5xx", "errors"),
    has("refused") && numbers("Refused", "refused"),
  ];
}

// A name as the archive has it, which the displayed one may not be.
const exact = (row, field = "name") => row.keys?.[field] ?? row[field];

// A link to a group's own traffic, within the filters that are kept. A file has no such part.
function groupLink(dimension, row, field = "name", kept = embedded.is_dashboard ? FILTERS : []) {
  const key = exact(row, field);
  const name = nameIn(dimension, row[field]);
  return key ? link(about({ [dimension]: key }, kept), name) : name;
}

// A robot's name, or else the traffic class.
const whoseName = ({ actor, traffic_class: number }) =>
  actor ? actorName(actor) : CLASSES[number].name;
const mostly = (row) => row.main && whoseName(row.main);
const whose = (verdict, kept) => [
  swatch(CLASSES[verdict.traffic_class].colour),
  verdict.actor ? groupLink("actor", verdict, "actor", kept) : whoseName(verdict),
];
const campaignText = ([shared, name]) =>
  `its members share the ${shared.replace("agent", "user agent")} ${name || "(none)"}`;
const firstReasons = (reasons) => (reasons ?? []).slice(0, 2).join("; ");

function groupColumns(dimension, rows) {
  const isRobot = GROUPINGS.robots.includes(dimension);
  const detail = ({ main }) =>
    main &&
    {
      actor: joined(kindName(main.kind ?? ""), main.campaign && campaignText(main.campaign)),
      client: joined(main.owner, main.agent),
      network: main.owner,
    }[dimension];
  const isVerified = ({ main }) => dimension === "actor" && main?.identity === "verified";
  const share = ({ main, requests }) =>
    main.requests < requests && ` ${percent(main.requests, requests)} of these requests`;
  return [
    texts(
      DIMENSIONS[dimension][0],
      (row) => nameIn(dimension, row.name),
      (_, row) => [
        groupLink(dimension, row),
        tag(isVerified(row) && "verified"),
        listedTag(row.action),
        small(detail(row)),
      ],
    ),
    rows.some((row) => row.main) &&
      (dimension === "actor"
        ? texts("Why", (row) => row.main && firstReasons(row.main.reasons))
        : texts("Mostly", mostly, (_, row) => [
            whose(row.main),
            faint(share(row)),
            small(firstReasons(row.main.reasons)),
          ])),
    rows.some((row) => row.addresses) && numbers("Addresses", "addresses"),
    !isRobot &&
      rows.some((row) => row.main && row.robots < row.requests) &&
      rows.some((row) => row.robots) &&
      numbers(
        "By robots",
        (row) => row.robots / row.requests,
        (part) => percent(part),
      ),
    ...costColumns(rows),
  ];
}

function groupTable(id, dimension, rows, choices) {
  const label = id === "robots" ? id : DIMENSIONS[dimension][1].toLowerCase();
  const none = rows ? NO_GROUPS[dimension] : "Loading…";
  rows = rows?.some((row) => row.name) ? rows : [];
  return table({
    id,
    label,
    rows,
    columns: groupColumns(dimension, rows),
    key: (row) => `${dimension} ${row.name}`,
    whereToLook,
    none,
    choices,
  });
}

function groupSection(id, title, data) {
  const dimension = grouping(id);
  const choices = choice(id, "Group by", groupings(id));
  return section(id, title, groupTable(id, dimension, data[`${dimension}s`], choices));
}

const sessionSection = ({ sessions, sites, period }) =>
  sessions?.length > 0 &&
  section(
    "sessions",
    isPresent({ period }) ? "Who is active" : "The latest sessions",
    table({
      id: "sessions",
      rows: sessions,
      key: "id",
      whereToLook,
      columns: [
        texts("Visitor", "client", (_, row) => [
          groupLink("client", row, "client"),
          small(joined(sites.length > 1 && row.host, row.agent)),
        ]),
        texts("Verdict", whoseName, (_, row) => [
          whose(row),
          tag(!row.final && !isNow() && "open", "session open"),
          small(row.reasons?.join("; ") ?? `${counted(row.views, "page")} viewed`),
        ]),
        times("Last seen", "time", instant),
        numbers("Length", (row) => row.time - row.start, duration),
        ...costColumns(sessions),
      ],
    }),
  );

const kindOf = (row) => row.dimension === "actor" && kindName(row.name.split(" ")[0]);

const foundSection = (found) =>
  section(
    "found",
    "Search",
    found.length > 0 &&
      table({
        id: "found",
        label: "results",
        rows: found,
        key: (row) => `${row.dimension} ${row.name}`,
        firstRows: Infinity,
        columns: [
          texts(
            "Found",
            (row) => nameIn(row.dimension, row.name),
            (name, row) => [
              link(foundAddress(row), name),
              listedTag(row.action),
              small(joined(DIMENSIONS[row.dimension][0], kindOf(row))),
            ],
          ),
          texts("Mostly", mostly, (name, row) => [name, small(firstReasons(row.main.reasons))]),
          ...costColumns(found),
        ],
      }),
    embedded.is_dashboard
      ? note(
          found.length
            ? "In all that the archive has."
            : "The archive has nothing like that. " +
                "It keeps addresses and paths for archive.retention_days, " +
                "and finds a hashed address only with its privacy.key.",
        )
      : whereToLook(view.q, found.length > 0),
  );

function foundAddress(row) {
  const period = { ...cleared(PERIOD), last: embedded.is_dashboard && "all" };
  return about({ ...period, [row.dimension]: exact(row) }, []);
}
