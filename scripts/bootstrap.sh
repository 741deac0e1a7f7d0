# Sourced by the other scripts. Makes `uv` available, and installs ketch into .venv.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

if ! command -v uv >/dev/null; then
  if [ ! -x "$root/.tools/bin/uv" ]; then
    echo "Installing uv into .tools ..." >&2
    if python3 -m venv "$root/.tools" >/dev/null 2>&1; then
      "$root/.tools/bin/python" -m pip install --quiet uv
    else
      python3 "$root/scripts/fetch_uv.py" "$root/.tools/bin"
    fi
  fi
  uv() { "$root/.tools/bin/uv" "$@"; }
fi

uv sync --quiet --frozen --project "$root" --all-extras --inexact "$@"
export PATH="$root/.venv/bin:$PATH"
