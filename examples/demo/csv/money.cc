#include "money.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <initializer_list>

#include "rows.h"

namespace demo {
namespace {

// Takes the first of `choices` that `text` starts with.
std::string_view TakePrefix(std::string_view& text,
                            std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (!text.starts_with(choice)) continue;
    text.remove_prefix(choice.size());
    return choice;
  }
  return {};
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

std::string_view TakeCurrency(std::string_view& text) {
  text = Trimmed(text);
  const std::string_view symbol = TakePrefix(text, {"$", "€", "£", "¥"});
  text = Trimmed(text);
  return symbol;
}

// The digits before the decimal mark. Groups count only if they are of three.
std::string TakeWholePart(std::string_view& text, char decimal_mark) {
  std::string digits(TakeDigits(text));
  if (digits.empty() || digits.size() > 3 || digits[0] == '0') return digits;
  const std::string_view other_mark = decimal_mark == '.' ? "," : ".";
  std::string_view rest = text;
  const std::string_view mark = TakePrefix(rest, {other_mark, " ", "\u00a0", "\u202f", "'", "’"});
  for (bool more = !mark.empty(); more; more = !TakePrefix(rest, {mark}).empty()) {
    const std::string_view group = TakeDigits(rest);
    if (group.size() != 3) break;
    digits += group;
    text = rest;
  }
  return digits;
}

}  // namespace

Flaw ParseAmount(std::string_view text, char decimal_mark, Amount& amount) {
  std::string_view sign = TakePrefix(text, {"+", "-", "\u2212"});
  amount.currency = TakeCurrency(text);
  if (sign.empty()) sign = TakePrefix(text, {"+", "-", "\u2212"});
  std::string digits = TakeWholePart(text, decimal_mark);
  std::string_view fraction;
  if (!TakePrefix(text, {{&decimal_mark, 1}}).empty()) fraction = TakeDigits(text);
  if (amount.currency.empty()) amount.currency = TakeCurrency(text);
  if (!text.empty() || (digits.empty() && fraction.empty())) return Flaw::kNotANumber;

  fraction = fraction.substr(0, fraction.find_last_not_of('0') + 1);
  digits = "0" + digits + std::string(fraction);
  const auto read = std::from_chars(digits.data(), digits.data() + digits.size(), amount.units);
  if (read.ec != std::errc() || fraction.size() > 18) return Flaw::kTooLarge;
  if (!sign.empty() && sign != "+") amount.units = -amount.units;
  amount.decimals = static_cast<int>(fraction.size());
  return Flaw::kNone;
}

std::optional<std::int64_t> Rescale(Amount amount, int decimals) {
  for (; amount.decimals < decimals; ++amount.decimals) {
    if (__builtin_mul_overflow(amount.units, 10, &amount.units)) return std::nullopt;
  }
  return amount.units;
}

std::string FormatAmount(std::int64_t units, int decimals) {
  std::string text = std::to_string(std::abs(units));
  text.insert(0, std::max<std::ptrdiff_t>(decimals + 1 - std::ssize(text), 0), '0');
  if (decimals > 0) text.insert(text.size() - decimals, ".");
  return units < 0 ? "-" + text : text;
}

}  // namespace demo
