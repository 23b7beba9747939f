// What the page and the engine say to each other. The Rust side is in ../protocol.rs.

type Lesson = { name: string; text: string };

/** A scenario's text, and the values that controls have given to its settings, by path. */
type Edited = { text: string; changes: [string, string][] };
type Click = { group: string; at_ms: number };

type Failure = { message: string; line: number | null };
type Control = { path: string; label: string; help: string; value: string; options: string[]; is_slider: boolean };
type Section = { title: string; notes: string[]; controls: Control[] };
type Figure = { who: string; metric: string; value: string };
type Story = { status: string; is_rejected: boolean; what: string; why: string; headers: string[] };
type Mark = { x: number; y: number; lane: number; story: Story };
type Attempts = { plot: string; note: string; marks: Mark[]; clients: string[] };
/** A row is a client, with its rejected attempts and all its attempts under each policy. */
type Rejected = { policies: string[]; rows: [string, ([number, number] | null)[]][]; note: string };
type Outcome = { figures: Figure[]; summary: string; attempts: Attempts; rejected: Rejected; plots: string };
type RunReply = {
  text: string;
  question: string | null;
  answer: string | null;
  /** Null while the text is not TOML. */
  sections: Section[] | null;
  outcome?: Outcome;
  error?: Failure;
};

/** Times are seconds on the live clock. */
type Meter = { label: string; state: string; capacity: number; curve: [number, number][]; edges: number[]; window_start: number | null };
type Card = { policy: string; accepted: number; meters: Meter[]; marks: [number, boolean][]; last: Story | null };
type LiveReply = { groups: string[]; has_path: boolean; span: number; cards: Card[]; script: string };

type Calls = {
  lessons: [{}, { lessons: Lesson[]; most_megabytes: number; most_files: number }];
  run: [Edited & { width: number; client: string }, RunReply];
  live: [Edited & { clicks: Click[]; now_ms: number; path: string }, LiveReply | { error: Failure }];
  open: [{ text: string; names: string[] }, { text: string } | { error: Failure }];
};

/** The engine, wherever it runs. */
interface Engine {
  call<K extends keyof Calls>(call: K, request: Calls[K][0], signal?: AbortSignal): Promise<Calls[K][1]>;
  addFile(name: string, file: Blob): Promise<void>;
  /** How many milliseconds a run must have taken before it pays to cancel it. */
  patience(): number;
}

/** What the address holds. `text` is null until the lesson's text is edited. */
type PageState = { lesson: string; text: string | null; changes: Map<string, string>; isLive: boolean };

// What the worker has besides: wasm-bindgen's glue for ../wasm.rs, and a reader that only workers get.
declare const wasm_bindgen: {
  initSync(options: { module: WebAssembly.Module }): unknown;
  WasmPlayground: new () => { respond(request: string): string; add_file(name: string, bytes: Uint8Array): void };
};
declare const FileReaderSync: new () => { readAsArrayBuffer(file: Blob): ArrayBuffer };
