#!/bin/bash
# check.sh reports each kind of fault, and nothing else.
set -euo pipefail
check=$(dirname "$(realpath "$0")")/check.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

mkdir docs examples tests
printf 'int main() {\n  Right();\n}\n' >examples/program.cc
echo '## A heading, with commas' | tee docs/page.md >docs/orphan.md
cat >README.md <<'END'
```cpp
Right();
```
```cpp
Wrong();
```
[good](docs/page.md#a-heading-with-commas), [bad](docs/page.md#gone), [worse](docs/gone.md)
END

"$check" . >found && exit 1
diff found - <<'END'
README.md:4: this code is in no file under examples/ or tests/
README.md: the link docs/page.md#gone leads to no heading
README.md: the link docs/gone.md leads to no file
README.md: no link leads to docs/orphan.md
END
