// Amounts of money as people write them, read exactly.
#ifndef ONCELOG_EXAMPLES_DEMO_CSV_MONEY_H_
#define ONCELOG_EXAMPLES_DEMO_CSV_MONEY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace demo {

// `units` / 10^`decimals`.
struct Amount {
  std::int64_t units = 0;
  int decimals = 0;
  std::string_view currency = {};  // Its symbol, if it had one.
};

enum class Flaw { kNone, kNotANumber, kTooLarge };

// Reads "1234.5", "-1,234.50" or "$1 234.50" if `decimal_mark` is '.', and likewise for ','.
Flaw ParseAmount(std::string_view text, char decimal_mark, Amount& amount);

// Its units at `decimals`, which is no less than its own. None if they do not fit.
std::optional<std::int64_t> Rescale(Amount amount, int decimals);

std::string FormatAmount(std::int64_t units, int decimals);

}  // namespace demo

#endif  // ONCELOG_EXAMPLES_DEMO_CSV_MONEY_H_
