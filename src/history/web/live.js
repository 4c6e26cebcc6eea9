// Keeps a live page current. Only the parts that have changed are replaced, so focus and scrolling stay elsewhere.
"use strict";

const SHORTEST_PAUSE_MILLIS = 2000;

async function refresh() {
  const response = await fetch(location.href);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const main = document.querySelector("main");
  const [shown, fresh] = [[...main.children], [...page.querySelector("main").children]];
  shown.slice(fresh.length).forEach((part) => part.remove());
  fresh.forEach((part, place) => {
    const old = shown[place];
    if (!old) {
      main.append(part);
    } else if (!old.isEqualNode(part)) {
      const controls = (within) => [...within.querySelectorAll("a, button, input, select, [tabindex]")];
      const focused = controls(old).indexOf(document.activeElement);
      old.replaceWith(part);
      controls(part)[focused]?.focus({ preventScroll: true });
    }
  });
}

async function follow() {
  const began = Date.now();
  if (!document.hidden) {
    const isCurrent = await refresh().then(() => true, () => false);
    document.querySelector("#stale").hidden = isCurrent;
  }
  // A page that is costly for the API server is asked for less often.
  setTimeout(follow, Math.max(SHORTEST_PAUSE_MILLIS, (Date.now() - began) * 10));
}

setTimeout(follow, SHORTEST_PAUSE_MILLIS);
