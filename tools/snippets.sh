#!/usr/bin/env bash
# Extracts the manual's C code into the directory $1: each complete program as programN.c, and every
# other snippet as part of snippets.h.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
awk -v output_directory="$1" '
    /^```c$/ { in_snippet = 1; text = "#line " FNR + 1 " \"" FILENAME "\"\n"; next }
    in_snippet && /^```/ {
        printf "%s", text >(output_directory "/" (text ~ /\nint main/ ? "program" ++program_count ".c" : "snippets.h"))
        in_snippet = 0
    }
    in_snippet { text = text $0 "\n" }' "$root/README.md" "$root"/docs/*.md
