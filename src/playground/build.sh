#!/usr/bin/env bash
# Builds the playground as one HTML file, with the engine in it as WebAssembly.
# It needs Rust's target for that: rustup target add wasm32-unknown-unknown
set -euo pipefail
cd "$(dirname "$0")/../.."
page=src/playground/page
target=${CARGO_TARGET_DIR:-target}
built=$target/wasm32-unknown-unknown/wasm

cargo rustc --locked --lib --crate-type cdylib --no-default-features --features wasm \
  --target wasm32-unknown-unknown --profile wasm

# The tool that writes the JavaScript glue must have the same version as its library.
version=$(cargo pkgid wasm-bindgen | sed 's/.*@//')
PATH=$target/wasm-tools/bin:$PATH
if [ "$(wasm-bindgen --version 2>/dev/null)" != "wasm-bindgen $version" ]; then
  cargo install wasm-bindgen-cli --version "$version" --bin wasm-bindgen --locked --debug \
    --root "$target/wasm-tools"
  hash -r
fi
wasm-bindgen --target no-modules --no-typescript --remove-name-section --out-dir "$built" "$built/ratesim.wasm"

while IFS= read -r line; do
  case $line in
    *'<title>'*)
      # This policy makes the browser refuse every network request.
      echo "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:;" \
        "style-src 'unsafe-inline'; script-src 'unsafe-inline' 'wasm-unsafe-eval'; worker-src blob:\">"
      echo "$line"
      ;;
    *'href="report.css"'*) echo "<style>$(cat src/report/style.css)</style>" ;;
    *'href="page.css"'*) echo "<style>$(cat $page/page.css)</style>" ;;
    *'src="main.js"'*)
      echo "<script id=\"wasm\" type=\"text/plain\">$(gzip -9nc "$built/ratesim_bg.wasm" | base64 | tr -d '\n')</script>"
      echo "<script id=\"worker\" type=\"text/plain\">$(cat "$built/ratesim.js" $page/worker.js)</script>"
      # The modules become one, so no two of them may declare the same name.
      echo '<script type="module">'
      for module in "$page"/*.js; do
        case $module in */main.js | */worker.js) ;; *) grep -v '^import ' "$module" ;; esac
      done
      grep -v '^import ' $page/main.js
      echo '</script>'
      ;;
    *) echo "$line" ;;
  esac
done <$page/index.html >"$target/playground.html"
echo "wrote $target/playground.html"
