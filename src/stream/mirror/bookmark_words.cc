#include "stream/mirror/bookmark_words.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace oncelog::stream {

std::string BookmarkWords::Join() const {
  std::string text = "v1 " + ToField(head);
  for (const auto& entry : entries) absl::StrAppend(&text, " ", absl::StrJoin(entry, ":"));
  return text;
}

std::optional<BookmarkWords> BookmarkWords::Split(std::string_view bookmark, std::size_t fields) {
  const std::vector<std::string> words = absl::StrSplit(std::string(bookmark), ' ');
  BookmarkWords split;
  if (words.size() < 2 || words[0] != "v1" || !FromField(words[1], split.head)) return std::nullopt;
  for (std::size_t i = 2; i < words.size(); ++i) {
    split.entries.push_back(absl::StrSplit(words[i], ':'));
    if (split.entries.back().size() != fields) return std::nullopt;
  }
  return split;
}

std::string ToField(const std::string& bytes) {
  return "'" + absl::WebSafeBase64Escape(bytes) + "'";
}

bool FromField(const std::string& field, std::string& bytes) {
  return field.size() >= 2 &&
         absl::WebSafeBase64Unescape(field.substr(1, field.size() - 2), &bytes);
}

}  // namespace oncelog::stream
