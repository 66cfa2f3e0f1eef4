#!/bin/sh
# Puts the default settings where the unit reads them, but never over an operator's own.
set -eu
target=${DESTDIR:-}/etc/tern/tern.json
[ -e "$target" ] || install -D -m 644 "$1" "$target" || echo "The unit needs $target" >&2
