// Files from a file input, or dropped anywhere on the page.

// What operating systems and NAS servers leave in a directory. `videotovecs add` skips them too.
async function fetchSystemNames() {
  const response = await fetch(new URL("system_names.txt", import.meta.url));
  return new Set((await response.text()).toLowerCase().split("\n"));
}

async function listFiles(entry, systemNames) {
  if (entry.name.startsWith(".") || systemNames.has(entry.name.toLowerCase())) return [];
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const reader = entry.createReader();
  const files = [];
  // A directory is read in batches, until an empty one.
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return files;
    files.push(...(await Promise.all(batch.map((child) => listFiles(child, systemNames)))).flat());
  }
}

export function addFileListener(input, handleFiles) {
  input.addEventListener("change", () => {
    handleFiles([...input.files]);
    input.value = "";
  });
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("drag-over");
  });
  document.addEventListener("dragleave", (event) => {
    if (!event.relatedTarget) document.body.classList.remove("drag-over");
  });
  document.addEventListener("drop", async (event) => {
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    if (!items.length) return;
    event.preventDefault();
    document.body.classList.remove("drag-over");
    const fileLists = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? fetchSystemNames().then((names) => listFiles(entry, names)) : [item.getAsFile()];
    });
    handleFiles((await Promise.all(fileLists)).flat());
  });
}
