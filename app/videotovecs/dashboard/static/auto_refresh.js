// Keeps the elements marked data-live equal to what the server renders now.
// While an element is marked data-busy, it polls.

import { sendRequest, showNotice } from "./api.js";

const REFRESH_INTERVAL_MS = 2000;
let latestRequestId = 0;

// Returns the parsed page. An error response throws with its `detail`.
export async function fetchPage(url, options) {
  const response = await sendRequest(url, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.ok) return page;
  const detail = page.getElementById("problem")?.textContent;
  throw new Error(detail ?? `The server returned status ${response.status}.`);
}

export async function refreshPage(options) {
  const requestId = ++latestRequestId;
  const page = await fetchPage(location.href, options);
  if (requestId !== latestRequestId) return;
  const focusedId = document.activeElement.id;
  for (const element of document.querySelectorAll("[data-live]")) {
    const newNode = page.getElementById(element.id);
    if (!newNode) return location.reload();
    patchNode(element, newNode);
  }
  if (focusedId) document.getElementById(focusedId)?.focus({ preventScroll: true });
}

// Replaces only the nodes that differ, which preserves images, focus and unsaved input.
function patchNode(oldNode, newNode) {
  if (oldNode.isEqualNode(newNode)) return;
  if (oldNode.matches?.("select:focus") && !oldNode.form.ariaBusy) return;
  if (!oldNode.cloneNode().isEqualNode(newNode.cloneNode())) return oldNode.replaceWith(newNode);
  const [oldChildren, newChildren] = [[...oldNode.childNodes], [...newNode.childNodes]];
  oldChildren.slice(newChildren.length).forEach((node) => node.remove());
  newChildren.forEach((node, index) => (oldChildren[index] ? patchNode(oldChildren[index], node) : oldNode.append(node)));
}

async function refreshWhileBusy() {
  if (!document.hidden && document.querySelector("[data-busy]")) {
    await refreshPage().catch((error) => showNotice(error.message));
  }
  setTimeout(refreshWhileBusy, REFRESH_INTERVAL_MS);
}

setTimeout(refreshWhileBusy, REFRESH_INTERVAL_MS);
