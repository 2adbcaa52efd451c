// Keeps a page of running work up to date, without moving the reader. It stops once the work has ended.
const PAUSE = 2000;
const FOCUSABLE = "a, button, summary, input, select, [tabindex]";
let shown = document.querySelector("main").innerHTML;

function replace(fresh) {
  const main = document.querySelector("main");
  const open = new Map([...main.querySelectorAll("summary")].map((each) => [each.textContent, each.parentNode.open]));
  const focused = [...main.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  shown = fresh.innerHTML;
  main.replaceWith(fresh);
  for (const each of fresh.querySelectorAll("summary")) {
    each.parentNode.open = open.get(each.textContent) ?? each.parentNode.open;
  }
  fresh.querySelectorAll(FOCUSABLE)[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  const began = performance.now();
  const busy = document.hidden || !getSelection().isCollapsed || document.activeElement.matches("input, select");
  const reply = busy ? null : await fetch(location.href).catch(() => undefined);
  if (!busy) document.body.classList.toggle("stale", !reply?.ok);
  if (reply?.ok) {
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (page.querySelector("main").innerHTML !== shown) replace(page.querySelector("main"));
    if (!page.querySelector("script")) return;
  }
  setTimeout(refresh, PAUSE + 4 * (performance.now() - began));  // A page that is slow to make is asked for less often.
}

setTimeout(refresh, PAUSE);
