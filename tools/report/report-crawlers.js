// The crawler ledger: what each crawler costs, and what comes back.

const PURPOSES = {
  ai_training: "for training",
  ai_search: "for AI search",
  ai_user: "on a user's request",
};

function ledgerColumns(rows, { ledger, period, expired_until: until }, isByDay) {
  // An expired day has its costs, but neither its paths nor its referers.
  const unlessExpired = (field) => (row) =>
    (isByDay ? row.day + DAY : period[1]) <= until ? null : row[field];
  const ofRequests = (part, row) => [
    count(part),
    small(part > 0 && `${percent(part, row.requests)} of its requests`),
    small(part > 0 && `such as ${shorten(row.disallowed_path, 24)}`),
  ];
  const claimed = (row) => row.requests + row.impostors;
  return [
    texts("Crawler", "name", (_, row) => [
      groupLink("actor", { name: `${row.kind} ${row.name}` }),
      small(joined(row.company, kindName(row.kind), PURPOSES[row.purpose])),
    ]),
    isByDay && times("Day (UTC)", "day", dayOf),
    ...costColumns(rows).slice(0, 3),
    numbers(
      "Verified",
      (row) => row.verified / claimed(row),
      (share, row) =>
        row.verified || row.impostors
          ? [
              percent(share),
              small(row.impostors > 0 && `${count(row.impostors)} more by impostors`),
            ]
          : "unverified",
    ),
    ledger.has_robots_txt && numbers("Against robots.txt", unlessExpired("disallowed"), ofRequests),
    numbers("Visits referred", unlessExpired("referred"), (visits, row) => [
      count(visits),
      small(`by ${row.company}`),
    ]),
  ];
}

function ledgerSection(data) {
  const { ledger } = data;
  const spans = { period: "Whole period", day: "By day" };
  const kinds = { all: "All crawlers", ai: "AI crawlers" };
  const isByDay = chosen("ledger", spans) === "day";
  const isAi = (row) => row.kind === "ai_crawler";
  const all = isByDay ? ledger.days : [...ledger.crawlers].sort((a, b) => b.requests - a.requests);
  const rows = chosen("crawlers", kinds) === "ai" ? all.filter(isAi) : all;
  const ai = ledger.crawlers.filter(isAi);
  return section(
    "ledger",
    "What each crawler costs, and what comes back",
    ai.length > 0 &&
      lead(
        `${counted(ai.length, "AI crawler")} made `,
        strong(counted(sum(ai.map((row) => row.requests)), "request")),
        " and took ",
        strong(bytes(sum(ai.map((row) => row.size)))),
        ".",
      ),
    !embedded.is_dashboard &&
      data.expired_until &&
      note(`Visits, and requests against robots.txt, count from ${moment(data.expired_until)} on.`),
    table({
      id: "ledger",
      label: "crawlers",
      rows,
      columns: ledgerColumns(rows, data, isByDay),
      key: (row) => `${row.name} ${isByDay && row.day}`,
      firstRows: 20,
      isCut: !isByDay,
      none: "No such crawler came in this period.",
      choices: [choice("crawlers", "Crawlers", kinds), choice("ledger", "Rows", spans)],
    }),
    note(
      "Verified is a share of the requests in a crawler's name. " +
        "It is unverified unless crawlers.ranges or crawlers.reverse_dns checks it. ",
      "Visits are those of people whom the crawler's company referred, " +
        "and its crawlers share them. ",
      !ledger.has_robots_txt &&
        "To see who fetches against the site's robots.txt, give that file as report.robots_txt. ",
      !all.some((row) => row.upstream_seconds || row.request_seconds) &&
        "For server time, log $upstream_response_time or $request_time. ",
      isByDay && ledger.lacks_days && "The earliest days are left out; choose a shorter period.",
    ),
  );
}
