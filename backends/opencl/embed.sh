#!/bin/sh
# Prints each .cl file as {"name", "text"}, for the inside of a C array.
set -eu
for file in "$@"; do
    printf '{"%s",\n' "$(basename "$file" .cl)"
    sed -e 's/^ *//' -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/' "$file"
    echo '},'
done
