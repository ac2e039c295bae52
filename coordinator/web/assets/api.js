// Calls to the server, with the token of the link that opened this page or an earlier one.

const linked = new URLSearchParams(location.hash.slice(1)).get("token");
const token = linked ?? localStorage.getItem("token") ?? "";
history.replaceState(null, "", location.pathname);
// A link that differs only in its token does not load the page again by itself.
addEventListener("hashchange", () => location.reload());

const RETRY_MS = 500;

/** The server's final word on a call. */
export class Refusal extends Error {}

export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** Shows what is wrong at the top of the page, or with no text, that nothing is. */
export function trouble(text = "") {
  Object.assign(document.getElementById("trouble"), { textContent: text, hidden: !text });
}

/** One try. It outlives the page. */
export function send(path, body) {
  const headers = { authorization: `Bearer ${encodeURIComponent(token)}`, "content-type": "application/json" };
  return fetch(`/api${path}`, { headers, ...(body && { method: "POST", body: JSON.stringify(body), keepalive: true }) });
}

/**
 * Tries until the server answers, and reads the answer `as` "json", "text" or "arrayBuffer". `body` gives what to
 * post, and is told whether a try has failed.
 */
export async function call(path, as, body) {
  for (let failed = false; ; failed = true) {
    try {
      const response = await send(path, body?.(failed));
      if (response.status === 503) throw new Error(await response.text());
      if (failed) trouble();
      if (!response.ok) throw new Refusal(await response.text());
      // Only now, so that a false link cannot replace a good token.
      if (linked) localStorage.setItem("token", linked);
      return await response[as]();
    } catch (error) {
      if (error instanceof Refusal) throw error;
      trouble(`Tutti does not answer (${error.message}). Trying again; if its command has ended, run it anew.`);
      await sleep(RETRY_MS);
    }
  }
}
