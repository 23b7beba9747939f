// Runs the WebAssembly engine off the page's thread.

/** @type {InstanceType<typeof wasm_bindgen.WasmPlayground>} */
let playground;

/** @param {MessageEvent<{ start?: { module: WebAssembly.Module, files: Map<string, Blob> }, request: string }>} event */
onmessage = ({ data: { start, request } }) => {
  if (start) {
    wasm_bindgen.initSync({ module: start.module });
    playground = new wasm_bindgen.WasmPlayground();
    for (const [name, file] of start.files) playground.add_file(name, new Uint8Array(new FileReaderSync().readAsArrayBuffer(file)));
  }
  postMessage(playground.respond(request));
};
