//! What the WebAssembly module offers to `page/worker.js`.

use std::sync::atomic::AtomicBool;

use wasm_bindgen::prelude::wasm_bindgen;

use super::Playground;

/// A [`Playground`] that JavaScript can call.
#[wasm_bindgen]
#[derive(Default)]
pub struct WasmPlayground(Playground);

#[wasm_bindgen]
impl WasmPlayground {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// The page cancels a call by ending its worker, so the flag is never set.
    pub fn respond(&self, call: &str) -> String {
        self.0.respond(call, &AtomicBool::new(false))
    }

    /// The page has checked the sizes, so a refusal shows only as a missing file.
    pub fn add_file(&mut self, name: &str, bytes: Vec<u8>) {
        let _ = self.0.add_file(name, bytes);
    }
}
