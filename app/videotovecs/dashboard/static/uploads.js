// Uploading many files, a few at a time. The grid then shows their indexing progress.

import { NETWORK_ERROR_MESSAGE, showNotice } from "./api.js";
import { addFileListener } from "./drag_and_drop.js";
import { refreshPage } from "./auto_refresh.js";

const MAX_CONCURRENT_UPLOADS = 3;
const panel = document.getElementById("uploads");
const uploadQueue = [];
const counts = { active: 0, added: 0, duplicate: 0, failed: 0 };

// XMLHttpRequest, because fetch does not report upload progress.
function sendFile(file, progress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `/videos?${new URLSearchParams({ filename: file.name })}`);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / (total || 1));
    request.onerror = () => reject(new Error(NETWORK_ERROR_MESSAGE));
    request.onload = () => {
      if (request.status < 300) resolve(request.status === 202 ? "added" : "duplicate");
      else reject(new Error(request.response?.detail ?? `The server returned status ${request.status}.`));
    };
    request.send(file);
  });
}

function showFailure(row, reason) {
  const [, progress, failure, retry] = row.children;
  failure.textContent = reason;
  progress.hidden = Boolean(reason);
  failure.hidden = retry.hidden = !reason;
}

function createRow(file) {
  const row = panel.querySelector("template").content.firstElementChild.cloneNode(true);
  row.querySelector(".name").textContent = file.name;
  row.querySelector("button").addEventListener("click", () => {
    counts.failed--;
    showFailure(row, "");
    uploadQueue.unshift({ file, row });
    processQueue();
  });
  return row;
}

async function uploadFile({ file, row = createRow(file) }) {
  panel.querySelector("ul").prepend(row);
  counts.active++;
  try {
    const outcome = await sendFile(file, row.querySelector("progress"));
    counts[outcome]++;
    row.remove();
  } catch (error) {
    counts.failed++;
    showFailure(row, error.message);
  }
  counts.active--;
  processQueue();
  if (!counts.active || !document.querySelector("[data-busy]")) {
    refreshPage().catch((error) => showNotice(error.message));
  }
}

function processQueue() {
  while (uploadQueue.length && counts.active < MAX_CONCURRENT_UPLOADS) uploadFile(uploadQueue.shift());
  const parts = [
    [uploadQueue.length + counts.active, "to upload"],
    [counts.added, "uploaded"],
    [counts.duplicate, "already in the library"],
    [counts.failed, "not uploaded"],
  ].filter(([count]) => count);
  panel.hidden = !parts.length;
  document.getElementById("upload-summary").textContent = parts.map((part) => part.join(" ")).join(" · ");
}

addFileListener(document.getElementById("files"), (files) => {
  for (const file of files) uploadQueue.push({ file });
  processQueue();
});

addEventListener("beforeunload", (event) => {
  if (counts.active) event.preventDefault();
});
