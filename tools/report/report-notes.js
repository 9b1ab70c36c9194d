// Caveats on the figures, and the commands that tell what the page cannot.

const LACKS = {
  http_user_agent: "The log has no user agents, so nearly every verdict is undecided.",
  http_referer:
    "The log has no referers, so robots that pose as browsers are not told from people.",
};

function inputTrouble({ rejected, lacks, warnings }) {
  const lines = sum(rejected.map((each) => each.count));
  const troubles = [...warnings.map(sentence), ...lacks.flatMap((field) => LACKS[field] ?? [])];
  if (lines)
    troubles.push(
      `${counted(lines, "line")} of the whole log could not be used. The page ends with examples.`,
    );
  const items = troubles.map((text) => html("li", {}, text));
  const title = strong("Trouble with the input bears on these figures.");
  return (
    items.length > 0 && html("div", { id: "trouble", role: "note" }, title, html("ul", {}, items))
  );
}

const warning = (id, ...children) => html("p", { id, class: "warning" }, children);

const caveats = (data) => [
  inputTrouble(data),
  data.expired_until &&
    warning(
      "expired",
      `Before ${moment(data.expired_until)}, ` +
        "the archive has only whole hours' totals by class, kind and actor. ",
      "Addresses, paths, pages, " +
        "visits referred and requests against robots.txt count from then on.",
    ),
  data.has_census &&
    warning(
      "census",
      "Some of this was counted before the state had an archive. " +
        "That part is in the tables of all the traffic, but does not open, " +
        "and is not in the ledger.",
    ),
];

const rejectSection = ({ rejected }) =>
  rejected.length > 0 &&
  section(
    "input",
    "Lines that could not be used",
    note(
      "Of the whole log, whatever the period. rejects.jsonl, or the rejects topic, has them all.",
    ),
    table({
      id: "rejects",
      label: "rejected lines",
      rows: rejected,
      key: "reason",
      columns: [
        texts("For example", "text", (text, row) => [text, small(`${row.source}:${row.line}`)]),
        texts("Reason", (row) => row.reason.replaceAll("_", " ")),
        numbers("Lines", "count"),
      ],
    }),
  );

function credit(data) {
  const source = html(
    "a",
    { href: "https://db-ip.com", rel: "noreferrer" },
    "IP Geolocation by DB-IP",
  );
  return html(
    "footer",
    {},
    data?.credits_db_ip && note("The networks' owners are from ", source, "."),
  );
}

// A command that may be pasted into a shell, whatever its words are.
const code = (...words) => html("code", {}, words.map(shellWord).join(" "));
const shellWord = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

// Names the command that asks the state. A run that kept none must be made again first.
function stateCommand(text, command, ...options) {
  const state = ["--state", embedded.state ?? "state"];
  return html(
    "p",
    { class: "command" },
    `${text} `,
    !embedded.state && [
      "keep the logs in a state with ",
      code("footfall", "run", "LOG...", ...state, "--flush"),
      ", and then ",
    ],
    "run ",
    code("footfall", ...command, ...state, ...options),
  );
}

const isAddress = (text) =>
  /^(\d{1,3}(\.\d{1,3}){3}|[\da-f]{0,4}:[\da-f.]*:[\da-f:.]*)$/i.test(text);

// Says where to look for what a table or a file does not have.
function whereToLook(text, hasFoundSome = false) {
  if (embedded.is_dashboard)
    return note("No row here has that. ", link(about({ q: text }, []), "Search all the traffic."));
  const summary = hasFoundSome
    ? "This file is a summary."
    : "This file is a summary, and lacks that.";
  return isAddress(text)
    ? stateCommand(`${summary} For the address's sessions and verdicts,`, ["explain", text])
    : stateCommand(`${summary} For a dashboard with all of it,`, ["report"], "--port", "9108");
}

function periodCommand() {
  const bounds = ["from", "to"].flatMap((name) => (view[name] ? [`--${name}`, view[name]] : []));
  const text = "This file has one period. For the report of the one that you chose,";
  return stateCommand(text, ["report"], ...bounds, "--output", "period.html");
}
