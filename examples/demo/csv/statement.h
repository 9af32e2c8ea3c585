// A user's CSV of from,to,amount.
#ifndef ONCELOG_EXAMPLES_DEMO_CSV_STATEMENT_H_
#define ONCELOG_EXAMPLES_DEMO_CSV_STATEMENT_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "settlement/settlement.h"

namespace demo {

struct Statement {
  std::vector<settlement::Transfer> transfers;
  int decimals = 2;  // Of the transfers' amounts: 2, or more if the file has more.
  std::vector<std::string> notes = {};  // On skipped lines, and names that look alike.
};

// Finds the delimiter, the header and the decimal mark from the text itself, and refuses to guess.
// No balance of the result can overflow. An error gives the line and the cause.
absl::StatusOr<Statement> ParseStatement(std::string_view text);

}  // namespace demo

#endif  // ONCELOG_EXAMPLES_DEMO_CSV_STATEMENT_H_
