// The genre list, and the import of a CSV.

import { runAction, callApi, showNotice } from "./api.js";
import { refreshPage } from "./auto_refresh.js";

const MAX_DISPLAYED_ROWS = 20;

async function saveGenres(form) {
  const fields = new FormData(form);
  const descriptions = fields.getAll("description");
  const items = fields
    .getAll("name")
    .map((name, index) => ({ name, description: descriptions[index] }))
    .filter(({ name }) => name.trim());
  await callApi("PUT", "/genres", { items });
  await refreshPage();
  document.getElementById("genre-list").reset();
  showNotice("The genre list is saved.", "success");
}

async function importCsv(form, dryRun) {
  const output = form.querySelector("output");
  output.value = "";
  const csv = form.elements.csv.files[0];
  const report = await callApi("POST", `/labels?dry_run=${dryRun}`, csv);
  const { updated, unmatched, unmatched_count, ignored_columns, created_genres } = report;
  output.value = [
    `Videos ${dryRun ? "to update" : "updated"}: ${updated}. Unmatched rows: ${unmatched_count}.`,
    ...(created_genres.length ? [`New genres: ${created_genres.join(", ")}.`] : []),
    ...(ignored_columns.length ? [`Ignored columns: ${ignored_columns.join(", ")}.`] : []),
    ...unmatched.slice(0, MAX_DISPLAYED_ROWS).map(({ row, reason }) => `Row ${row}: ${reason}`),
  ].join("\n");
  await refreshPage();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  const handler = { "genre-list": saveGenres, import: importCsv }[form.id];
  if (!handler) return;
  event.preventDefault();
  runAction(form, () => handler(form, event.submitter?.value === "true"));
});
