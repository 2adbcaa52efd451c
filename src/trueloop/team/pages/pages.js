// What the server's pages add to tables.js: live updates, forms that keep the reader's place, keys, and selecting text.
// Every page can be read, and every form sent, without it.
const PAUSE = 2000;
const parse = async (reply) => new DOMParser().parseFromString(await reply.text(), "text/html");
const markupOf = (node) => node.outerHTML ?? node.data;
let shownAddress = location.pathname + location.search;
let formsSent = 0;
let isSending = false;

// Make `old` like `fresh`, and touch only what differs. So a selection, the focus and typed text all stay.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.data = fresh.data);
  const isReadersOwn = (name) => name === "open" || (name === "value" && old.matches("[data-selected]"));
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name) && !isReadersOwn(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value && !isReadersOwn(name)) old.setAttribute(name, value);
  const wanted = [...fresh.childNodes];
  const [had, stays] = [old.childNodes, wanted].map((nodes) => new Set([...nodes].filter((node) => node.outerHTML).map(markupOf)));
  let next = old.firstChild;
  const drop = () => {
    const gone = next;
    next = next.nextSibling;
    gone.remove();
  };
  for (const node of wanted) {
    if (node.outerHTML && had.has(markupOf(node))) while (next && !stays.has(next.outerHTML)) drop();
    const isKept = next?.outerHTML && stays.has(next.outerHTML) && next.outerHTML !== node.outerHTML;
    if (next?.nodeName === node.nodeName && next.id === node.id && !isKept) {
      patch(next, node);
      next = next.nextSibling;
    } else old.insertBefore(node, next);
  }
  while (next) drop();
}

function show(page) {
  prepareTables(page);
  document.title = page.title;
  patch(document.body, page.body);
}

function warn(place, ...words) {
  place.querySelector(":scope > [role=alert]")?.remove();
  const warning = element("p", { role: "alert", class: "bad prose" }, ...words);
  if (place.matches("form")) place.append(warning);
  else place.prepend(warning);
}

const signIn = () => [element("a", { href: location.href, target: "_blank" }, "Sign in again"), " in a new tab, and go on here."];

let lastMarkup = "";

async function refresh() {
  const [began, sent] = [performance.now(), formsSent];
  if (document.querySelector("[data-live]") && !document.hidden && !isSending) {
    const reply = await fetch(location.href).catch(() => undefined);
    const page = reply?.ok && (await parse(reply));
    const main = document.querySelector("main");
    if (reply?.status === 401) warn(main, "Your sign-in has ended, so this may be out of date. ", ...signIn());
    else if (!page) warn(main, "The server does not answer, so this may be out of date.");
    else if (sent === formsSent && (page.body.innerHTML !== lastMarkup || main.querySelector(":scope > [role=alert]"))) {
      lastMarkup = page.body.innerHTML;
      show(page);
    }
  }
  setTimeout(refresh, PAUSE + 4 * (performance.now() - began)); // A page that is slow to make is asked for less often.
}

function goOn(form, page, address) {
  const isElsewhere = new URL(address).pathname !== location.pathname;
  form.reset();
  form.closest("details")?.removeAttribute("open");
  if (isElsewhere) for (const name in choices) delete choices[name];
  history[isElsewhere ? "pushState" : "replaceState"]({ tables: choices }, "", address);
  shownAddress = location.pathname + location.search;
  if (isElsewhere) document.querySelector("main").replaceChildren();
  show(page);
  if (isElsewhere || "turns" in form.dataset) scrollTo(0, 0);
}

// A refusal is shown in the form, which keeps what was typed.
document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (form.method !== "post" || !form.closest("main") || form.matches(".alone")) return;
  event.preventDefault();
  if (isSending) return;
  const fields = new FormData(form, submitter);
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  [isSending, form.ariaBusy] = [true, true];
  formsSent += 1;
  const reply = await fetch(form.getAttribute("action"), { method: "POST", body }).catch(() => undefined);
  const page = reply && (await parse(reply).catch(() => undefined));
  [isSending, form.ariaBusy] = [false, null];
  if (reply?.status === 401) warn(form, "Your sign-in has ended, and this was not sent. ", ...signIn());
  else if (page && reply.ok) goOn(form, page, reply.url);
  else warn(form, page?.querySelector("[role=alert]")?.textContent ?? "The server did not answer. Look whether this took effect before you send it again.");
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.matches("input, select, textarea")) return;
  [...document.querySelectorAll("[aria-keyshortcuts]")].find((each) => each.ariaKeyShortcuts === event.key.toLowerCase())?.click();
});

// A selection in a content page fills in the form for a missed fault. The server counts code points, as Python does.
document.addEventListener("selectionchange", () => {
  const form = document.querySelector("#missed-form");
  const range = getSelection().rangeCount && getSelection().getRangeAt(0);
  if (!form || !range || range.collapsed) return;
  const runs = [...document.querySelectorAll(".page [data-at]")].filter((run) => run.firstChild && range.intersectsNode(run));
  if (!runs.length) return;
  const parts = runs.map((run) => {
    const { data } = run.firstChild;
    const from = range.startContainer === run.firstChild ? range.startOffset : 0;
    const to = range.endContainer === run.firstChild ? range.endOffset : data.length;
    const [start, end] = [from, to].map((offset) => Number(run.dataset.at) + [...data.slice(0, offset)].length);
    return { start, end, text: data.slice(from, to) };
  }).filter(({ text }) => text);
  if (!parts.length) return;
  form.elements.missed.value = parts.map(({ start, text }, place) => (place && parts[place - 1].end < start ? " " : "") + text).join("");
  form.elements.selected_from.value = parts[0].start;
  form.elements.selected_to.value = parts.at(-1).end;
});

for (const kind of ["input", "reset"]) {
  document.addEventListener(kind, ({ target }) => {
    for (const field of target.closest("#missed-form")?.querySelectorAll("[data-selected]") ?? []) field.value = "";
  });
}

// A link to a row leads to the page of its table that has it.
function revealTarget() {
  const row = location.hash && document.getElementById(location.hash.slice(1))?.closest("[data-long] tr");
  if (!row) return;
  choose(row.closest("[data-long]"), { page: Math.floor(row.sectionRowIndex / ROWS_A_PAGE) });
  row.scrollIntoView({ block: "center" });
}

addEventListener("popstate", () => location.pathname + location.search === shownAddress || location.reload());
revealTarget();
setTimeout(refresh, PAUSE);
