#!/bin/bash
# check.sh reports each kind of fault, and nothing else.
set -euo pipefail
check=$(dirname "$(realpath "$0")")/check.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

mkdir docs examples tests
printf 'int main() {\n  Right();\n}\n' >examples/program.cc
echo '# A heading, with commas' | tee docs/page.md >docs/orphan.md
cat >docs/ruined.md <<'END'
#Title

#Heading

| Whole | and `escaped \| bars` |
|---|---|
| are | fine |
| one short |
| broken | over
    two lines |

| No | rule |
| under | it |

```text Joined
| not a table
END
cat >README.md <<'END'
# Title
```cpp
Right();
```
```cpp
Wrong();
```
[good](docs/page.md#a-heading-with-commas), [bad](docs/page.md#gone), [worse](docs/gone.md)
[ruined](docs/ruined.md)
END

"$check" . >found && exit 1
diff found - <<'END'
README.md:5: this code is in no file under examples/ or tests/
README.md: the link docs/page.md#gone leads to no heading
README.md: the link docs/gone.md leads to no file
docs/ruined.md:1: the page does not start with "# Title"
docs/ruined.md:3: this heading lacks a space
docs/ruined.md:8: this row has 1 cells, not 2
docs/ruined.md:9: this row of a table is not whole
docs/ruined.md:10: this row of a table is not whole
docs/ruined.md:13: a table needs a rule under its first row
docs/ruined.md:15: text follows this fence
docs/ruined.md:16: a fence is not closed
README.md: no link leads to docs/orphan.md
END
