// A mirror's bookmarks are lines of words, so that people can read them. Bytes go in base64.
#ifndef ONCELOG_STREAM_MIRROR_BOOKMARK_WORDS_H_
#define ONCELOG_STREAM_MIRROR_BOOKMARK_WORDS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oncelog::stream {

// "v1 'HEAD'", then a space and "FIELD:FIELD..." for each entry.
struct BookmarkWords {
  std::string head = {};
  std::vector<std::vector<std::string>> entries = {};

  std::string Join() const;
  // None unless each entry has so many fields.
  static std::optional<BookmarkWords> Split(std::string_view bookmark, std::size_t fields);
};

// Any bytes as a field, and back.
std::string ToField(const std::string& bytes);
[[nodiscard]] bool FromField(const std::string& field, std::string& bytes);

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_MIRROR_BOOKMARK_WORDS_H_
