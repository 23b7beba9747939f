// Takes the files that are dropped on the page or chosen from its button.

import { find, part, setText } from "./dom.js";

/** @typedef {[name: string, file: File]} NamedFile */

/** @type {(entry: FileSystemEntry, found: NamedFile[], most: number) => Promise<void>} */
async function collectFiles(entry, found, most) {
  if (entry.isFile) {
    const file = /** @type {FileSystemFileEntry} */ (entry);
    found.push([entry.fullPath.slice(1), await new Promise((resolve, reject) => file.file(resolve, reject))]);
    return;
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (batch.length === 0) return;
    for (const inner of batch) {
      if (found.length > most) return;
      if (!inner.name.startsWith(".")) await collectFiles(inner, found, most);
    }
  }
}

/**
 * @param {Engine} engine
 * @param {{ most_megabytes: number, most_files: number }} limits
 * @param {(added: Promise<string[]>) => void} onFiles Given the names, once the engine has the files.
 * @returns {void}
 */
export function setUpFiles(engine, { most_megabytes, most_files }, onFiles) {
  const sizes = `The page takes up to ${most_files} files, of ${most_megabytes} MB in all.`;
  setText("sizes", `Drop a log, a configuration (a file or a folder) or a scenario on this page to run it. Nothing leaves this computer. ${sizes}`);
  /** The size of each file that the engine holds. @type {Map<string, number>} */
  let held = new Map();

  /** @type {(files: NamedFile[]) => Promise<string[]>} */
  const add = async (files) => {
    const all = new Map(held);
    for (const [name, file] of files) all.set(name, file.size);
    const megabytes = [...all.values()].reduce((sum, size) => sum + size, 0) / 2 ** 20;
    if (all.size > most_files || megabytes > most_megabytes) {
      const amount = all.size > most_files ? "too many files" : `${Math.ceil(megabytes)} MB`;
      const cure = held.size > 0 ? "Reload the page to drop the earlier files, or use" : "Use";
      throw new Error(`That makes ${amount}. ${sizes} ${cure} \`ratesim serve FILE\` or \`ratesim run FILE\` for more.`);
    }
    for (const [name, file] of files) await engine.addFile(name, file);
    held = all;
    return files.map(([name]) => name);
  };

  const chooser = find("files", HTMLInputElement);
  part("open").onclick = () => chooser.click();
  chooser.onchange = () => {
    if (chooser.files?.length) onFiles(add([...chooser.files].map((file) => [file.name, file])));
    chooser.value = "";
  };
  document.ondragover = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  };
  document.ondragleave = () => document.body.classList.remove("dropping");
  document.ondrop = (event) => {
    document.body.classList.remove("dropping");
    const items = [...(event.dataTransfer?.items ?? [])].filter((item) => item.kind === "file");
    if (items.length === 0) return;
    event.preventDefault();
    // The items can be read only during the event.
    const dropped = items.map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
    const collect = async () => {
      /** @type {NamedFile[]} */
      const found = [];
      for (const { entry, file } of dropped) {
        if (entry?.isDirectory) await collectFiles(entry, found, most_files);
        else if (file) found.push([file.name, file]);
      }
      return found;
    };
    onFiles(collect().then(add));
  };
}
