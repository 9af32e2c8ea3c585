#include "cli/io/table.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/formatted.h"
#include "cli/text/escape.h"
#include "cli/text/units.h"

namespace oncelog::cli {
namespace {

std::string JsonObject(const Row& row) {
  const auto member = [](std::string* out, const Cell& cell) { out->append(cell.json); };
  return "{" + absl::StrJoin(row, ",", member) + "}";
}

std::string JsonArray(const std::vector<Row>& rows) {
  const auto object = [](std::string* out, const Row& row) { out->append(JsonObject(row)); };
  return "[" + absl::StrJoin(rows, ",", object) + "]";
}

Cell MakeCell(std::string_view name, std::string text, std::string_view json) {
  return {std::string(name), std::move(text), Formatted("\"%s\":%s", name, json)};
}

std::size_t Columns(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

Cell Text(std::string_view name, std::optional<std::string_view> bytes) {
  Cell cell = {std::string(name), Printable(bytes.value_or("-")), ""};
  AppendJsonField(cell.json, name, bytes);
  return cell;
}

Cell TextUnlessEmpty(std::string_view name, std::string_view bytes) {
  return Text(name, bytes.empty() ? std::nullopt : std::optional(bytes));
}

Cell Number(std::string_view name, std::optional<std::int64_t> number) {
  if (!number) return MakeCell(name, "-", "null");
  return MakeCell(name, std::to_string(*number), std::to_string(*number));
}

Cell Flag(std::string_view name, bool set) {
  return MakeCell(name, set ? "yes" : "no", set ? "true" : "false");
}

Cell Bytes(std::string_view name, std::optional<std::int64_t> bytes) {
  Cell cell = Number(name, bytes);
  if (bytes) cell.text = FormatBytes(*bytes);
  return cell;
}

Cell Period(std::string_view name, std::optional<Duration> duration) {
  Cell cell =
      Number(std::string(name) + "_ms", duration ? std::optional(duration->count()) : std::nullopt);
  return {std::string(name), duration ? FormatDuration(*duration) : cell.text, cell.json};
}

Cell Time(std::string_view name, std::optional<Timestamp> time) {
  if (!time) return Number(name, std::nullopt);
  return MakeCell(name, FormatTime(*time), std::to_string(time->time_since_epoch().count()));
}

Cell Nested(std::string_view name, const std::vector<Row>& rows, std::string summary) {
  return MakeCell(name, std::move(summary), JsonArray(rows));
}

std::string FirstFew(const std::vector<std::string>& words) {
  if (words.empty()) return "-";
  const auto rest = words.begin() + std::min<std::ptrdiff_t>(std::ssize(words), 4);
  const std::string shown = absl::StrJoin(words.begin(), rest, " ");
  return rest == words.end() ? shown : Formatted("%s and %d more", shown, words.end() - rest);
}

std::string JsonLine(const Row& row) { return JsonObject(row) + "\n"; }

std::string Table(const std::vector<Row>& rows) {
  if (rows.empty()) return "";
  Row heading = rows.front();
  std::vector<std::size_t> widths;
  for (Cell& cell : heading) {
    cell.text = absl::AsciiStrToUpper(cell.name);
    std::size_t width = cell.text.size();
    for (const Row& row : rows) width = std::max(width, Columns(row[widths.size()].text));
    widths.push_back(width);
  }
  std::string text;
  const auto add = [&](const Row& row) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      text.append(row[i].text).append(widths[i] + 2 - Columns(row[i].text), ' ');
    }
    text.append(row.back().text).push_back('\n');
  };
  add(heading);
  for (const Row& row : rows) add(row);
  return text;
}

void PrintRows(Output& out, const std::vector<Row>& rows, bool json, std::string_view if_none) {
  out.Write(json ? JsonArray(rows) + "\n" : Table(rows));
  if (!json && rows.empty()) PrintMessage(if_none);
}

}  // namespace oncelog::cli
