// Search, filters, sorting and pages for the long tables of table.html. Without this, they show every row.
const ROWS_A_PAGE = 25;
const order = new Intl.Collator(undefined, { numeric: true });

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const valueOf = (cell) => cell.dataset.value ?? cell.textContent.trim();

function compareCells(one, other) {
  const [a, b] = [one, other].map((cell) => cell.dataset.order ?? valueOf(cell));
  const difference = a.replaceAll(",", "") - b.replaceAll(",", "");
  return Number.isNaN(difference) ? order.compare(a, b) : difference;
}

// What the reader has chosen is kept in the history, so that it outlasts a reload and the Back button.
const choices = history.state?.tables ?? {};

function choicesFor(table) {
  return (choices[table.dataset.long] ??= { search: "", filters: {}, column: -1, descending: false, page: 0 });
}

function choose(table, chosen) {
  Object.assign(choicesFor(table), { page: 0 }, chosen);
  arrange(table);
  history.replaceState({ tables: choices }, "");
}

function filterFor(heading, rows, chosen) {
  const counts = new Map();
  for (const row of rows) {
    const value = valueOf(row.cells[heading.cellIndex]);
    if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  if (chosen && !counts.has(chosen)) counts.set(chosen, 0);
  const name = heading.textContent;
  const options = [...counts].map(([value, count]) => new Option(`${value} (${count})`, value, value === chosen));
  return element("select", { "aria-label": name, "data-column": heading.cellIndex }, new Option(`${name}: all`, ""), ...options);
}

function addControls(table) {
  const { search, filters } = choicesFor(table);
  const [headings, ...rows] = table.querySelector("table").rows;
  const label = `Search ${table.dataset.long.toLowerCase()}`;
  const tools = element("div", { class: "tools" }, element("input", { type: "search", "aria-label": label, placeholder: "Search", value: search }));
  for (const heading of headings.cells) {
    if ("filter" in heading.dataset) tools.append(filterFor(heading, rows, filters[heading.cellIndex]));
    if (!heading.querySelector(".unseen")) heading.append(element("button", { type: "button", "data-sort": heading.cellIndex }, ...heading.childNodes));
  }
  rows.forEach((row, place) => (row.dataset.place = place));
  const turners = [["Previous", -1], ["Next", 1]].map(([name, step]) => element("button", { type: "button", "data-turn": step }, name));
  table.prepend(tools);
  table.append(element("div", { class: "turning" }, element("span", { "aria-live": "polite" }), ...turners));
}

function arrange(table) {
  const chosen = choicesFor(table);
  const [headings, ...rows] = table.querySelector("table").rows;
  const words = chosen.search.toLowerCase().split(/\s+/);
  const byColumn = (a, b) => (chosen.descending ? -1 : 1) * compareCells(a.cells[chosen.column], b.cells[chosen.column]);
  const sorted = rows.toSorted((a, b) => (chosen.column >= 0 && byColumn(a, b)) || a.dataset.place - b.dataset.place);
  const fitting = sorted.filter((row) => {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    const kept = Object.entries(chosen.filters).every(([column, value]) => !value || valueOf(row.cells[column]) === value);
    return kept && words.every((word) => text.includes(word));
  });
  const last = Math.max(0, Math.ceil(fitting.length / ROWS_A_PAGE) - 1);
  chosen.page = Math.max(0, Math.min(chosen.page, last));
  const first = chosen.page * ROWS_A_PAGE;
  const shown = new Set(fitting.slice(first, first + ROWS_A_PAGE));
  for (const row of rows) row.hidden = !shown.has(row);
  if (sorted.some((row, place) => row !== rows[place])) for (const row of sorted) row.parentNode.append(row);
  for (const heading of headings.cells) {
    heading.ariaSort = heading.cellIndex !== chosen.column ? null : chosen.descending ? "descending" : "ascending";
  }
  const [count, previous, next] = table.querySelector(".turning").children;
  const among = fitting.length < rows.length ? ` that fit, among ${rows.length}` : "";
  count.textContent = fitting.length ? `${first + 1}-${first + shown.size} of ${fitting.length}${among}` : `None of ${rows.length} fits`;
  previous.hidden = next.hidden = !last;
  previous.ariaDisabled = chosen.page === 0;
  next.ariaDisabled = chosen.page === last;
}

function prepareTables(page) {
  for (const table of page.querySelectorAll("[data-long]")) {
    addControls(table);
    arrange(table);
  }
}

document.addEventListener("input", ({ target }) => {
  const table = target.closest(".tools")?.closest("[data-long]");
  if (!table) return;
  if (target.matches("input")) choose(table, { search: target.value });
  else choose(table, { filters: { ...choicesFor(table).filters, [target.dataset.column]: target.value } });
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-sort], [data-turn]");
  if (!button) return;
  const table = button.closest("[data-long]");
  const { column, descending, page } = choicesFor(table);
  const { sort, turn } = button.dataset;
  choose(table, turn ? { page: page + Number(turn) } : { column: Number(sort), descending: column === Number(sort) && !descending });
  if (turn && table.getBoundingClientRect().top < 0) table.scrollIntoView();
});

prepareTables(document);
