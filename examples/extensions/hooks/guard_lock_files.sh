#!/bin/sh
# Exit code 2 blocks the call, and the model is told what went to stderr.
case "$KETCH_FILE_PATH" in
  *.lock | */package-lock.json)
    echo "Lock files are generated. Run the package manager instead." >&2
    exit 2
    ;;
esac
