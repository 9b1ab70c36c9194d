// The tables of who made the traffic and where it went. Every name in them opens.

const GROUPINGS = {
  robots: ["actor", "kind"],
  places: ["client", "network", "owner", "agent", "host"],
};

const titlesOf = (dimensions) =>
  Object.fromEntries(dimensions.map((name) => [name, DIMENSIONS[name][1]]));
// There is nothing to group by what the view has fixed.
const groupings = (id) =>
  titlesOf(
    GROUPINGS[id].filter(
      (name) => !view[name] && !(view.client && ["network", "owner"].includes(name)),
    ),
  );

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

// A link to a group's own traffic, within the filters that are kept. A file has no such part.
function groupLink(dimension, row, field = "name", kept = embedded.is_dashboard ? FILTERS : []) {
  const key = row.keys?.[field] ?? row[field];
  const name = nameIn(dimension, row[field]);
  return key ? link(about({ [dimension]: key }, kept), name) : name;
}

// A robot's name, or else the traffic class.
const whoseName = ({ actor, traffic_class: number }) =>
  actor ? actorName(actor) : CLASSES[number].name;
const whose = (judged, kept) => [
  swatch(CLASSES[judged.traffic_class].colour),
  judged.actor ? groupLink("actor", judged, "actor", kept) : whoseName(judged),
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
    {
      title: DIMENSIONS[dimension][0],
      value: (row) => nameIn(dimension, row.name),
      show: (_, row) => [
        groupLink(dimension, row),
        tag(isVerified(row) && "verified"),
        listedTag(row.action),
        small(detail(row)),
      ],
    },
    rows.some((row) => row.main) &&
      (dimension === "actor"
        ? { title: "Why", value: (row) => row.main && firstReasons(row.main.reasons) }
        : {
            title: "Mostly",
            value: (row) => row.main && whoseName(row.main),
            show: (_, row) => [
              whose(row.main),
              html("span", { class: "faint" }, share(row)),
              small(firstReasons(row.main.reasons)),
            ],
          }),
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
  const none = rows
    ? { owner: "No owner is known. networks.database names them.", host: "The log names no site." }[
        dimension
      ]
    : "Loading…";
  rows = rows?.some((row) => row.name) ? rows : [];
  return table({
    id,
    label,
    rows,
    columns: groupColumns(dimension, rows),
    key: (row) => `${dimension} ${row.name}`,
    lacking,
    none,
    choices,
  });
}

function groupSection(id, title, data) {
  const options = groupings(id);
  const dimension = chosen(id, options);
  return section(
    id,
    title,
    groupTable(id, dimension, data[`${dimension}s`], choice(id, "Group by", options)),
  );
}

const sessionSection = ({ sessions, sites, period }) =>
  sessions?.length > 0 &&
  section(
    "sessions",
    isPresent({ period }) ? "Who is active" : "The latest sessions",
    table({
      id: "sessions",
      label: "sessions",
      rows: sessions,
      key: (row) => row.id,
      lacking,
      columns: [
        {
          title: "Visitor",
          value: (row) => row.client,
          show: (_, row) => [
            groupLink("client", row, "client"),
            small(joined(sites.length > 1 && row.host, row.agent)),
          ],
        },
        {
          title: "Verdict",
          value: whoseName,
          show: (_, row) => [
            whose(row),
            tag(!row.final && !isNow() && "open", "session open"),
            small(row.reasons?.join("; ") ?? `${counted(row.views, "page")} viewed`),
          ],
        },
        { title: "Last seen", value: (row) => row.time, show: instant, isTime: true },
        numbers("Length", (row) => row.time - row.start, duration),
        ...costColumns(sessions),
      ],
    }),
  );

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
          {
            title: "Found",
            value: (row) => nameIn(row.dimension, row.name),
            show: (name, row) => [
              link(foundAddress(row), name),
              listedTag(row.action),
              small(
                joined(
                  DIMENSIONS[row.dimension][0],
                  row.dimension === "actor" && kindName(row.name.split(" ")[0]),
                ),
              ),
            ],
          },
          {
            title: "Mostly",
            value: (row) => row.main && whoseName(row.main),
            show: (name, row) => [name, small(firstReasons(row.main.reasons))],
          },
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
      : lacking(view.q, found.length > 0),
  );

const foundAddress = (row) =>
  about(
    {
      ...cleared(PERIOD),
      last: embedded.is_dashboard && "all",
      [row.dimension]: row.keys?.name ?? row.name,
    },
    [],
  );
