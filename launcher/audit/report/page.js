// Draws the report. Text enters the page only through add(), and only as text.

const byId = id => document.getElementById(id);
const {figures, sandboxes, records} = JSON.parse(byId("data").textContent);
const several = figures.machines.length > 1 || records.some(record => record.machine);
const FIRST_ROWS = 25, MORE_ROWS = 500, LONG_COMMAND = 400, MOST_BARS = 60;
const number = n => (n || 0).toLocaleString("en");
const counted = (n, noun, plural = noun + "s") => `${number(n)} ${n === 1 ? noun : plural}`;
const shortTime = time => (time || "").slice(0, 19).replace("T", " ");
const visible = text => text.replace(/[\p{Cc}\p{Cf}]/gu, c => "\\u{" + c.codePointAt(0).toString(16) + "}");
const present = (...values) => values.flat().filter(value => value || value === 0).map(String);
const marksOf = marks => Object.keys(marks).filter(mark => marks[mark]);
const shortImage = image => (image || "").replace(/^docker\.io\/(library\/)?/, "");
const keyOf = thing => `${several ? thing.machine : ""}/${thing.id}`;
const state = {query: "", story: "", printing: false, limits: {}};

function add(parent, tag, text = "", className = "") {
  const node = parent.appendChild(document.createElement(tag));
  node.textContent = typeof text === "number" ? number(text) : visible(text);
  if (className) node.className = className;
  return node;
}

// What can be searched

const stories = new Map(sandboxes.map(sandbox => [keyOf(sandbox), sandbox]));
const logOf = record => figures.machines.find(log => !several || log.machine === record.machine);
const namesIn = list => (list || "").replace(/ \((held|and \d+ not named)\)/g, "").split(",");
const withPorts = (host, ports) => host ? [host, ...ports.map(port => `${host}:${port}`)] : [];
// How a sandbox came by a credential: its list, the kind of row that it makes, and the words.
const WAYS = [["exposed", "variable", "exposed"], ["typed", "typed", "typed"], ["from_image", "from-image", "may be in its image"],
  ["by_link", "by-link", "may have come through a link"], ["from_volume", "from-volume", "may be in a volume of its"], ["held", "held", "held"]];

const recordItems = records.map(row => {
  const notes = row.notes || "", sandbox = stories.get(keyOf(row)), held = /\(held\)/.test(row.given) || row.event === "use" || row.event === "mint";
  return {row, from: row.time || "", until: row.time || "",
    fields: {user: present(row.user), sandbox: present(row.sandbox, row.id), network: present(row.network),
      credential: present(namesIn(row.given), namesIn(row.not_given), namesIn(row.may_hold), notes.match(/(?<=(value of|typed for) )[\w-]+/g)),
      host: withPorts(row.host, present(row.port)), event: present(row.event), status: present(row.status), reason: present(row.reason),
      image: present(row.image || sandbox?.image), machine: present(row.machine), command: present(row.command),
      seq: present(row.seq), words: present(row.result, row.message, notes)},
    marks: marksOf({denied: row.reason, failed: row.status, held: held && !row.reason,
      exposed: row.event !== "use" && (row.given || "").split(",").some(name => sandbox?.exposed?.includes(name)),
      typed: /hidden:|SUSPECT/.test(notes), hidden: /hidden:|SUSPECT/.test(notes), cut: /CUT:/.test(notes),
      suspect: /SUSPECT/.test(notes), unsigned: row.seq > logOf(row).signed_seq, live: sandbox && !sandbox.until})};
}).sort((a, b) => (several && b.from.localeCompare(a.from)) || b.row.seq - a.row.seq);

const sandboxItems = sandboxes.map(row => ({row, from: row.from, until: row.until,
  fields: {user: [row.user], sandbox: [row.sandbox, row.id], network: [row.network], image: [row.image],
    credential: WAYS.flatMap(([list]) => row[list] || []), host: present(row.reached, row.refused_hosts),
    machine: [row.machine], words: present(row.profile, row.cause, row.writable_mounts)},
  marks: marksOf({exposed: row.exposed || row.from_image || row.by_link || row.from_volume, held: row.held, typed: row.typed, live: !row.until})}))
  .sort((a, b) => b.from.localeCompare(a.from));

const credentialItem = row => ({row, from: row.first, until: row.last,
  fields: {user: [row.user], credential: [row.name], network: row.networks, image: row.images,
    host: row.hosts || [], machine: row.machines},
  marks: [row.kind === "held" || row.kind === "typed" ? row.kind : "exposed"]});
const credentialItems = figures.credentials.map(credentialItem);

const hostItems = figures.egress.hosts.map(row => ({row, from: row.first, until: row.last,
  fields: {user: [row.user], host: withPorts(row.host, [...row.ports, ...row.refused_ports || []]), credential: row.credentials, reason: row.reasons,
    network: ["proxy"], machine: row.machines},
  marks: marksOf({denied: row.refused, held: row.uses})}));

// A sandbox is found by its own facts, or by a record of it.
function matchingSandboxes(terms, foundRecords) {
  const own = new Set(matching(sandboxItems, terms)), keys = new Set(foundRecords.map(item => keyOf(item.row)));
  const wanted = terms.filter(term => !term.not), allowed = matching(sandboxItems, terms.filter(term => term.not));
  return allowed.filter(item => own.has(item) || (wanted.length && keys.has(keyOf(item.row))));
}

// The two summaries know nothing of sandboxes or commands. For a search by those, they are summed up again.
function needsSummingUp(items, terms) {
  return terms.some(({field, value}) => ["sandbox", "event", "status", "command", "seq", "since", "until"].includes(field) ||
    (field === "is" && ["live", "failed", "cut", "suspect", "unsigned"].includes(value))) || !matching(items, terms).length;
}

function sumUp(entries, blank, count) {
  const rows = new Map();
  for (const entry of entries) {
    const empty = blank(entry), key = JSON.stringify(empty);
    if (!rows.has(key)) rows.set(key, empty);
    count(rows.get(key), entry);
  }
  return [...rows.values()];
}

const addOnce = (list, ...values) => { for (const value of present(values)) if (!list.includes(value)) list.push(value); };

function matchingCredentials(terms, foundSandboxes) {
  if (!terms.length || !needsSummingUp(credentialItems, terms)) return matching(credentialItems, terms);
  const recordsOf = new Map(foundSandboxes.map(({row}) => [keyOf(row), []]));
  for (const {row} of recordItems) if (!row.reason) recordsOf.get(keyOf(row))?.push(row);
  const entries = foundSandboxes.flatMap(({row: sandbox}) =>
    WAYS.flatMap(([list, kind]) => (sandbox[list] || []).map(name => ({sandbox, kind, name}))));
  const rows = sumUp(entries, ({sandbox, kind, name}) => ({name, user: sandbox.user, kind, count: 0, uses: 0, networks: [], images: [],
    hosts: [], machines: []}), (row, {sandbox, name}) => {
    const own = recordsOf.get(keyOf(sandbox)).filter(record => namesIn(record.given).includes(name));
    const uses = own.filter(record => record.event === "use"), times = present(row.first, row.last, own.map(record => record.time), own.length ? [] : sandbox.from).sort();
    const mintings = own.filter(record => record.event === "mint").length;
    Object.assign(row, {count: row.count + Math.max(1, own.length - uses.length - mintings), uses: row.uses + uses.length,
      mintings: (row.mintings || 0) + mintings,
      first: times[0] || "", last: times.at(-1) || ""});
    addOnce(row.networks, sandbox.network);
    addOnce(row.machines, sandbox.machine);
    addOnce(row.hosts, ...(sandbox.sent || []).filter(text => text.startsWith(`${name} to `)).map(text => text.split(" ").at(-1)));
  });
  return matching(rows.map(credentialItem), terms.filter(({field, value}) => field === "credential" ||
    (field === "is" && ["held", "typed", "exposed"].includes(value))));
}

function matchingHosts(terms, foundRecords) {
  if (!terms.length || !needsSummingUp(hostItems, terms)) return matching(hostItems, terms);
  // The newest come first, so a connection that is met before its sandbox's bytes has none on record.
  const tallied = new Set();
  return sumUp(foundRecords.map(item => item.row).filter(record => record.host), ({host, user}) => ({host, user, connections: 0, sent: 0,
    received: 0, refused: 0, credentials: [], reasons: [], machines: []}), (row, record) => {
    const key = `${keyOf(record)} ${record.host}`, connects = record.event === "connect" && !record.reason;
    if (record.event === "traffic") tallied.add(key);
    row.uncounted ||= connects && !tallied.has(key);
    row.connections += connects;
    row.refused += !!record.reason;
    row.sent += record.sent || 0;
    row.received += record.received || 0;
    addOnce(row.reasons, record.reason);
    addOnce(row.machines, record.machine);
    if (record.event === "use") addOnce(row.credentials, record.given);
  }).map(row => ({row}));
}

// Tables. A column is [heading, class, cell]; a cell is a value, a function that draws, or a list of these.

function fill(cell, content) {
  for (const part of [content].flat()) {
    if (typeof part === "function") part(cell);
    else if (part || part === 0) add(cell, "span", part);
  }
}

const styled = (text, className) => text && (cell => add(cell, "span", text, className));

function link(text, action) {
  return cell => {
    const anchor = add(add(cell, "span"), "a", text);
    anchor.href = "#";
    anchor.onclick = event => { event.preventDefault(); action(); };
  };
}

const storyLink = row => stories.has(keyOf(row))
  ? link(row.sandbox, () => go({story: keyOf(row)})) : row.sandbox;

// Its end is always shown too: that is where a padded command does its work.
function command(text) {
  return text && (cell => {
    const whole = state.printing || text.length <= LONG_COMMAND, left = text.length - LONG_COMMAND;
    const line = add(cell, "span", whole ? text : text.slice(0, LONG_COMMAND * .75), "command");
    if (whole) return;
    add(line, "button", `show ${number(left)} more characters`).onclick = () => { line.textContent = visible(text); };
    line.append(visible(text.slice(-LONG_COMMAND / 4)));
  });
}

function table(id, columns, rows, noun, remarks = []) {
  const parent = byId(id), limit = state.printing ? Infinity : state.limits[id] || FIRST_ROWS;
  parent.replaceChildren();
  columns = columns.filter(Boolean);
  add(parent, "p", !rows.length ? `No ${noun[1]} in this report${state.query && !state.story ? " match. Words match whole; end one with * to match its start" : ""}.`
    : rows.length > limit ? `${number(limit)} of ${counted(rows.length, ...noun)}. Printing gives them all.`
    : `${counted(rows.length, ...noun)}.`, "count soft");
  for (const remark of present(remarks)) add(parent, "p", remark, "doubt");
  if (!rows.length) return;
  const node = add(parent, "table"), head = add(add(node, "thead"), "tr"), body = add(node, "tbody");
  for (const [heading, kind] of columns) add(head, "th", heading, kind).scope = "col";
  for (const row of rows.slice(0, limit)) {
    const line = add(body, "tr");
    for (const [heading, kind, content] of columns) {
      const cell = add(line, "td", "", kind);
      cell.dataset.label = heading;
      fill(cell, content(row));
    }
  }
  if (rows.length > limit)
    add(parent, "button", "Show more", "control").onclick = () => { state.limits[id] = limit + MORE_ROWS; draw(); };
}

const machineColumn = several && ["Machine", "name", row => row.machine ?? row.machines];
const unsigned = row => row.seq > logOf(row).signed_seq;
const seqColumn = ["Record", "number", row => [String(row.seq), unsigned(row) && styled("unsigned", "doubt"),
  row.seq === logOf(row).fault?.seq && styled("not whole", "bad")]];
const timeColumn = ["Time (UTC)", "time", row => shortTime(row.time)];
const userColumn = ["User", "name", row => row.user];
const resultColumn = ["Result", "name", row => styled(row.result, row.reason || row.status ? "bad" : "")];
const givenColumn = ["Given", "name", row => row.given?.split(",").map(name => ["use", "mint"].includes(row.event) ? `${name} (held)` : name)];
const notesOf = row => styled(row.notes, /CUT|SUSPECT/.test(row.notes) ? "doubt" : "soft");
const askedFor = row => [row.image && `image ${shortImage(row.image)}`, row.not_given && `not given: ${row.not_given}`,
  notesOf(row), command(row.command)];
const detailColumn = ["Detail", "text", row => [row.message, ...askedFor(row)]];

function whereItCouldGo(row) {
  if (row.kind === "image") return row.images.map(image => `with the image ${shortImage(image)}`);
  if (row.kind === "held") return present(row.hosts.length ? `only to ${row.hosts.join(", ")}, in ${counted(row.uses, "request")}` : "it was not sent",
    row.mintings && `minted ${counted(row.mintings, "time")}`, row.repos && `repositories: ${row.repos.join(", ")}`,
    row.refs && `pushed: ${row.refs.join(", ")}`);
  return row.networks.map(network => ({bridge: styled("bridge: anywhere", "bad"), proxy: "proxy: the hosts reached",
    none: "none: no network"})[network] || network);
}

function drawCredentials(items) {
  const how = {variable: "exposed", file: "exposed, a file", socket: "exposed, a socket", typed: "typed in a command",
    "in-file": "exposed, in a file", image: "may be in an image", "from-image": "may be in the sandbox's image",
    "by-link": "may have come through a link", "from-volume": "may be in a volume of the sandbox's"};
  table("credentials", [["Credential", "name", row => row.name], userColumn, machineColumn,
    ["How", "name", row => how[row.kind] || row.kind], ["Times", "number", row => row.count],
    ["Network", "name", whereItCouldGo], ["First and last", "time", row => [shortTime(row.first), shortTime(row.last)]],
    ["Where", "name", row => link("sandboxes", () => {
      go({query: `credential:${quoted(row.name)} user:${quoted(row.user)}`});
      byId("sandboxes").parentNode.scrollIntoView();
    })]], items.map(item => item.row), ["row of credentials", "rows of credentials"],
  [figures.credentials.some(row => row.user === "(others)") && "There were too many to list, so some are under (others)."]);
}

const credentialsOf = row => WAYS.flatMap(([list, , words]) => (row[list] || []).map(name => `${name} (${words})`));
const hostsOf = row => row.network === "bridge" ? styled("any; not on record", "bad")
  : [...row.reached || [], ...(row.refused_hosts || []).map(host => styled(`${host} (refused)`, "bad"))];
const endOf = row => row.until ? `${shortTime(row.until)}, ${row.cause}` : "no end on record";

function drawSandboxes(items) {
  const page = figures.page, withCredentials = sandboxes.filter(row => credentialsOf(row).length).length;
  table("sandboxes", [["Sandbox", "name", row => [storyLink(row), styled(shortImage(row.image), "soft")]], userColumn, machineColumn,
    ["Network", "name", row => row.network], ["Credentials", "name", credentialsOf], ["Hosts", "name", hostsOf],
    ["Commands", "number", row => [row.commands, styled(row.failed && `${number(row.failed)} failed`, "bad") || "",
      styled(row.marked && `${number(row.marked)} cut or suspect`, "doubt") || ""]],
    ["Start and end", "time", row => [shortTime(row.from) || "before this log", endOf(row)]]],
  items.map(item => item.row), ["sandbox", "sandboxes"],
  [sandboxes.length < page.sandboxes && `This page holds the latest ${number(sandboxes.length)} of ${number(page.sandboxes)} sandboxes: ` +
     `${number(withCredentials)} of the ${number(page.sandboxes_with_credentials)} with a credential. gangway audit report --csv has all.`,
   page.sandboxes_given_up > 0 && `${counted(page.sandboxes_given_up, "sandbox", "sandboxes")} could not be followed, since too many have no end in the log.`]
    .filter(Boolean));
}

function heldOf(kinds) {
  const short = figures.page.rows.filter(({kind, held, count}) => held < count && (!kinds || kinds.includes(kind)));
  return short.length ? `This page holds only the latest ${short.map(({kind, held, count}) => `${number(held)} of ${number(count)} ${kind}`).join(", ")}, ` +
    "and a search looks only at those. For older ones, make a report with --user, --sandbox or --until." : [];
}

function drawRefusals(items) {
  const rows = items.map(item => item.row).filter(row => row.reason), reasons = new Map();
  for (const row of rows) reasons.set(row.reason, (reasons.get(row.reason) || 0) + 1);
  table("reasons", [["Reason", "name", ([reason]) => link(reason, () => choose("reason", reason))], ["Times", "number", ([, count]) => count]],
    (state.query ? [...reasons] : Object.entries(figures.denials)).sort((a, b) => b[1] - a[1]), ["reason", "reasons"]);
  byId("reasons").hidden = !byId("reasons").querySelector("table");
  table("refusals", [seqColumn, timeColumn, machineColumn, userColumn, ["Sandbox", "name", storyLink],
    ["Asked for", "text", row => [row.event, row.host && row.message, ...askedFor(row)]],
    ["Why", "text", row => [styled(row.reason, "bad"), !row.host && row.message, styled(row.rule, "soft")]]],
  rows, ["refusal", "refusals"], heldOf(["refusals"]));
}

function drawHosts(items) {
  const bytes = key => row => !row.uncounted ? row[key] : row[key] ? `${number(row[key])} or more` : "not yet counted";
  table("hosts", [["Host", "name", row => row.host || "(none named)"], userColumn, machineColumn,
    ["Connections", "number", row => row.connections], ["Bytes sent", "number", bytes("sent")],
    ["Received", "number", bytes("received")], ["Held values", "name", row => row.credentials],
    ["Refused", "name", row => row.refused ? styled(`${number(row.refused)}: ${row.reasons.join(", ")}`, "bad") : ""]],
  items.map(item => item.row), ["host and user", "hosts and users"], figures.egress_gaps);
}

function drawRecords(items) {
  table("records", [seqColumn, timeColumn, machineColumn, userColumn, ["Event", "name", row => row.event],
    ["Sandbox", "name", row => [storyLink(row), styled(row.network, "soft")]], resultColumn, givenColumn, detailColumn],
  items.map(item => item.row), ["record", "records"], heldOf());
  if (figures.page.folded_exits && !state.query)
    byId("records").firstChild.append(` The head also counts ${counted(figures.page.folded_exits, "exit")}, which stand here as their commands' results.`);
}

function drawStory(sandbox) {
  const rows = recordItems.map(item => item.row).filter(row => keyOf(row) === state.story).reverse();
  byId("story-name").textContent = visible(`Sandbox ${sandbox.sandbox} of ${sandbox.user}`);
  byId("story-facts").replaceChildren();
  for (const [name, value] of [["Id", sandbox.id], ["Machine", sandbox.machine], ["Profile", sandbox.profile], ["Image", sandbox.image],
    ["Network", sandbox.network], ["Linked to", sandbox.linked],
    ["Hosts", hostsOf(sandbox)], ["Credentials", credentialsOf(sandbox)], ["Held values sent", sandbox.sent],
    ...[["Minted", sandbox.minted], ["Repositories", sandbox.repos], ["Pushed", sandbox.pushed]].filter(([, list]) => list),
    ["Writable mounts", sandbox.writable_mounts], ["Started (UTC)", shortTime(sandbox.from) || "before this log"], ["Ended (UTC)", endOf(sandbox)]]) {
    add(byId("story-facts"), "dt", name);
    const cell = add(byId("story-facts"), "dd");
    fill(cell, value);
    for (const part of [...cell.children].slice(1)) part.before(", ");
    if (!cell.textContent) cell.textContent = "none";
  }
  state.limits["story-records"] ??= MORE_ROWS;
  table("story-records", [seqColumn, timeColumn, ["Event", "name", row => row.event], resultColumn, givenColumn, detailColumn],
    rows, ["record, in order", "records, in order"], rows.length >= sandbox.records ? []
      : `This page holds ${number(rows.length)} of its ${number(sandbox.records)} records; gangway audit list --sandbox ${sandbox.id} has all.`);
}

// The timeline

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const STEPS = [1, 2, 5, 10, 30].map(n => n * SECOND).concat([1, 2, 5, 10, 30].map(n => n * MINUTE),
  [1, 2, 3, 6, 12].map(n => n * HOUR), [1, 2, 7, 14].map(n => n * DAY));
// A period is named by the start of a time. This is how long one is, by the length of its name.
const GRAINS = {19: SECOND, 18: 10 * SECOND, 16: MINUTE, 15: 10 * MINUTE, 13: HOUR, 10: DAY, 7: 31 * DAY};
const startOf = name => Date.parse(name + "0000-01-01T00:00:00Z".slice(name.length));
const isoOf = time => new Date(time).toISOString().slice(0, 19);

function stepText(step) {
  const [unit, name] = [[DAY, "day"], [HOUR, "hour"], [MINUTE, "minute"], [SECOND, "second"]].find(([unit]) => step >= unit);
  return counted(step / unit, name);
}

function drawTimeline(items) {
  const requests = items.filter(({row}) => row.reason || row.command || row.result === "allow");
  const periods = state.query ? requests.map(({row}) => [(row.time || "").slice(0, 19), row.reason ? {denied: 1} : {allowed: 1}])
    : Object.entries(figures.page.timeline);
  const points = periods.map(([name, counts]) => [startOf(name), counts]).filter(([time]) => !isNaN(time)).sort((a, b) => a[0] - b[0]);
  for (const id of ["timeline", "axis", "scale"]) byId(id).replaceChildren();
  byId("timeline").hidden = !points.length;
  if (!points.length) return byId("scale").append(": none.");
  const grain = GRAINS[periods[0][0].length] || SECOND, needed = Math.max(grain, (points.at(-1)[0] - points[0][0]) / MOST_BARS);
  const step = STEPS.find(step => step >= needed && step % grain === 0) || Math.ceil(needed / DAY) * DAY;
  const start = Math.floor(points[0][0] / step) * step, place = time => Math.floor((time - start) / step);
  const bars = Array.from({length: place(points.at(-1)[0]) + 1}, () => ({allowed: 0, denied: 0}));
  for (const [time, counts] of points)
    for (const kind in counts) bars[place(time)][kind] += counts[kind];
  const tallest = Math.max(...bars.map(bar => bar.allowed + bar.denied));
  const label = i => shortTime(isoOf(start + i * step)).slice(0, step >= DAY ? 10 : step >= MINUTE ? 16 : 19);
  bars.forEach((bar, i) => {
    const column = add(byId("timeline"), "div");
    column.title = `${label(i)}: ${number(bar.allowed)} allowed, ${number(bar.denied)} denied`;
    column.onclick = () => choose("since", isoOf(start + i * step), "until", isoOf(start + (i + 1) * step - SECOND));
    for (const kind of ["denied", "allowed"])
      if (bar[kind]) add(column, "div", "", kind).style.height = `max(2px, ${100 * bar[kind] / tallest}%)`;
  });
  byId("scale").append(`${state.query ? " that match" : ""}. Each bar is ${stepText(step)}; the tallest is ${number(tallest)}.`);
  for (const i of [0, bars.length]) add(byId("axis"), "span", `${label(i)} UTC`);
}

// The head of the page, which no search changes

function drawVerification(log) {
  const box = add(byId("verification"), "div", "", !log.ok ? "broken" : log.unsigned ? "unsigned" : "whole");
  const who = several ? `${log.machine}: ` : "";
  add(box, "p", !log.ok ? `${who}NOT WHOLE: ${log.fault.message}`
    : `${who}Records ${number(log.first_seq)} to ${number(log.last_seq)} form one chain, ` +
      (!log.unsigned ? "and all are signed." : log.signed_seq ? `but the last ${number(log.unsigned)} are NOT YET SIGNED.` : "but it is UNSIGNED."));
  if (log.unsigned)
    fill(add(box, "p"), [`Whoever can write the file could have changed ${log.signed_seq ? `all after record ${number(log.signed_seq)}` : "any of it"}. ` +
      "The broker signs each minute. ", link("Show the unsigned records", () => go({story: "", query: "is:unsigned"}))]);
  if (!log.ok) add(box, "p", "What follows is drawn from the files as they are, and may be false or incomplete.");
  for (const note of [...log.notes, `Public key ${log.key}`]) add(box, "p", note, "soft");
}

function drawHead() {
  const totals = figures.totals, denials = Object.values(figures.denials).reduce((sum, count) => sum + count, 0);
  byId("scope").textContent = visible([figures.machines.map(log => log.machine).join(", "),
    figures.first ? `${shortTime(figures.first)} to ${shortTime(figures.last)} UTC` : "no records",
    ...figures.filter.length ? [`only ${figures.filter.join(" ")}`] : []].join(" · "));
  // The worst first.
  [...figures.machines].sort((a, b) => a.ok - b.ok || !a.unsigned - !b.unsigned).forEach(drawVerification);
  for (const [label, value, always] of [["records", totals.records, true], ["users", totals.users, true],
    ["sandboxes", totals.sandboxes, true], ["commands", totals.commands, true], ["credential forwards", totals.credentials, true],
    ["denials", denials, true], ["cut", totals.cut], ["suspect", totals.suspect], ["damaged lines", totals.damaged]]) {
    if (!always && !value) continue;
    const box = add(byId("totals"), "div");
    add(box, "b", value || 0, always ? "" : "doubt");
    add(box, "span", label);
  }
  byId("fields").textContent = FIELDS.map(field => field + ":").join(" ");
  byId("marks").textContent = MARKS.join(", ");
  for (const heading of byId("overview").querySelectorAll("h2"))
    link(heading.textContent, () => heading.scrollIntoView())(document.querySelector("nav"));
}

// Filters. The search box is the whole state, and the menus only write in it.

function choose(...pairs) {
  let terms = parseQuery(state.query);
  for (let i = 0; i < pairs.length; i += 2) {
    terms = terms.filter(term => term.not || term.field !== pairs[i]);
    if (pairs[i + 1]) terms.push({text: `${pairs[i]}:${quoted(pairs[i + 1])}`});
  }
  go({story: "", query: terms.map(term => term.text).join(" ")});
}

function drawChoices() {
  const all = [...credentialItems, ...sandboxItems, ...hostItems, ...recordItems];
  for (const field of [...several ? ["machine"] : [], "user", "credential", "network", "event", "reason", "status", "is"]) {
    const values = new Set(all.flatMap(item => field === "is" ? item.marks : item.fields[field] || []));
    const menu = add(byId("choices"), "select");
    menu.name = field;
    menu.ariaLabel = field;
    menu.onchange = () => choose(field, menu.value);
    add(menu, "option", field === "is" ? "Any kind" : `Any ${field}`).value = "";
    for (const value of [...values].sort((a, b) => a.localeCompare(b, "en", {numeric: true})))
      add(menu, "option", value).value = value;
  }
}

function describe(terms) {
  const faults = terms.filter(term => term.fault).map(term => term.fault);
  const unknown = terms.filter(term => term.unknown).map(term => `${term.unknown}: is no field, so “${term.value}” is sought as text`);
  byId("filtered").className = faults.length ? "bad" : "";
  byId("filtered").textContent = !terms.length || state.story ? "" : visible([`Filtered by: ${state.query}`, ...faults, ...unknown].join(". "));
  for (const menu of byId("choices").children)
    menu.value = terms.find(term => term.field === menu.name && !term.not)?.value ?? "";
}

function draw(overviewStands) {
  const terms = parseQuery(state.query), sandbox = stories.get(state.story);
  describe(terms);
  byId("story").hidden = !sandbox;
  byId("overview").hidden = byId("filters").hidden = !!sandbox;
  if (sandbox) return drawStory(sandbox);
  if (overviewStands) return;
  const found = matching(recordItems, terms), foundSandboxes = matchingSandboxes(terms, found);
  drawTimeline(found);
  drawCredentials(matchingCredentials(terms, foundSandboxes));
  drawSandboxes(foundSandboxes);
  drawRefusals(found);
  drawHosts(matchingHosts(terms, found));
  drawRecords(found);
}

// The address holds the state, so that Back works and a view can be passed on.
function go(changes, typing) {
  const {query, story} = {...state, ...changes};
  history[typing ? "replaceState" : "pushState"](null, "", "#" + new URLSearchParams({search: query, ...story && {story}}));
  follow(typing);
}

function follow(typing) {
  const given = new URLSearchParams(location.hash.slice(1)), before = state.story;
  const query = (given.get("search") || "").trim(), story = stories.has(given.get("story")) ? given.get("story") : "";
  // A story only hides the overview, so the reader can come back to the same place in it.
  if (story && !before && byId("records").firstChild)
    state.place = {query: state.query, limits: state.limits, top: scrollY, focus: document.activeElement};
  const place = before && !story && state.place?.query === query && state.place;
  Object.assign(state, {query, story, limits: place ? place.limits : {}});
  if (!typing) byId("search").value = state.query;
  draw(!!place);
  if (place) {
    place.focus.focus({preventScroll: true});
    scrollTo(0, place.top);
  }
  if (state.story && state.story !== before) {
    byId("story-name").focus();
    byId("story-name").scrollIntoView();
  }
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light theme" : "Dark theme";
  byId("theme").onclick = () => setTheme(!dark);
}

const system = matchMedia("(prefers-color-scheme: dark)");
system.onchange = () => { if (!matchMedia("print").matches) setTheme(system.matches); };
setTheme(system.matches);
byId("search").oninput = () => go({query: byId("search").value}, true);
byId("filters").onsubmit = event => event.preventDefault();
byId("back").onclick = () => go({story: ""});
byId("print").onclick = () => print();
history.scrollRestoration = "manual";
onpopstate = () => follow(false);
onbeforeprint = () => { state.printing = true; draw(); };
onafterprint = () => { state.printing = false; draw(); };
drawHead();
drawChoices();
follow(false);
