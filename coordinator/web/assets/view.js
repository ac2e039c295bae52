// A page that the server writes. All but a report are kept up to date.

import { call, sleep, trouble } from "./api.js";

const REFRESH_MS = 1000;
const main = document.querySelector("main");

async function refresh() {
  const page = new DOMParser().parseFromString(await call(`/view${location.pathname}`, "text"), "text/html");
  document.title = page.title;
  // What has not changed keeps its focus and selection.
  const [old, parts] = [[...main.children], [...page.body.children]];
  parts.forEach((part, index) => {
    if (!old[index]) main.append(part);
    else if (!old[index].isEqualNode(part)) old[index].replaceWith(part);
  });
  old.slice(parts.length).forEach((part) => part.remove());
}

try {
  await refresh();
  while (!location.pathname.startsWith("/reports/")) {
    await sleep(REFRESH_MS);
    if (!document.hidden) await refresh();
  }
} catch (refusal) {
  trouble(refusal.message);
}
