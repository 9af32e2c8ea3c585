// Users' bytes, made safe for a terminal or for JSON.
#ifndef ONCELOG_CLI_TEXT_ESCAPE_H_
#define ONCELOG_CLI_TEXT_ESCAPE_H_

#include <optional>
#include <string>
#include <string_view>

namespace oncelog::cli {

// Writes each byte of a control character, or of broken UTF-8, as \xNN, except those in `keep`.
std::string Printable(std::string_view bytes, std::string_view keep = "");

// Appends `"name":"text"` or `"name":null`, with no control character left raw. Bytes that are not
// UTF-8, or that escaping would more than double, become `"name_base64":"..."`.
void AppendJsonField(std::string& out, std::string_view name,
                     std::optional<std::string_view> bytes);

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_TEXT_ESCAPE_H_
