// One description of a result, shown as a table for people or as JSON for scripts.
#ifndef ONCELOG_CLI_IO_TABLE_H_
#define ONCELOG_CLI_IO_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/io/console.h"
#include "oncelog/types.h"

namespace oncelog::cli {

// A missing value is null in JSON and "-" in a table.
struct Cell {
  std::string name;
  std::string text;  // For people.
  std::string json;  // The whole member, as in `"name":1`.
};
using Row = std::vector<Cell>;

Cell Text(std::string_view name, std::optional<std::string_view> bytes);
Cell TextUnlessEmpty(std::string_view name, std::string_view bytes);
Cell Number(std::string_view name, std::optional<std::int64_t> number);
template <typename Enum>
Cell Id(std::string_view name, std::optional<Enum> id) {
  return id ? Number(name, static_cast<std::int64_t>(*id)) : Number(name, std::nullopt);
}
Cell Flag(std::string_view name, bool set);
Cell Bytes(std::string_view name, std::optional<std::int64_t> bytes);
// In JSON, these two are milliseconds, and the first one's name ends in "_ms".
Cell Period(std::string_view name, std::optional<Duration> duration);
Cell Time(std::string_view name, std::optional<Timestamp> time);
// In JSON an array of objects; for people, `summary`.
Cell Nested(std::string_view name, const std::vector<Row>& rows, std::string summary = "");
// A summary of a list, as in "a b c d and 3 more".
std::string FirstFew(const std::vector<std::string>& words);

// Each ends with a newline.
std::string JsonLine(const Row& row);
std::string Table(const std::vector<Row>& rows);  // Empty without rows.

// A table, or a JSON array of objects. With no rows, people are told `if_none`.
void PrintRows(Output& out, const std::vector<Row>& rows, bool json, std::string_view if_none);

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_IO_TABLE_H_
