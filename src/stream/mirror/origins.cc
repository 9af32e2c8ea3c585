#include "stream/mirror/origins.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "stream/mirror/bookmark_words.h"

namespace oncelog::stream {

std::optional<int> Origins::TurnOf(const std::vector<std::string>& names) const {
  std::optional<int> latest;
  for (const auto& [name, turn] : upstream) {
    if (std::ranges::count(names, name) > 0) latest = std::max(latest, std::optional(turn));
  }
  return latest;
}

bool Origins::Add(const std::string& name, int turn) {
  constexpr std::size_t kMostOrigins = 512;
  const auto found = std::ranges::find(upstream, name, &Origin::name);
  if (found != upstream.end())
    return std::exchange(found->turn, std::max(found->turn, turn)) < turn;
  if (upstream.size() >= kMostOrigins) {
    upstream.erase(std::ranges::min_element(upstream, {}, &Origin::turn));
  }
  upstream.push_back({name, turn});
  return true;
}

std::string Origins::ToBookmark() const {
  BookmarkWords words = {birth};
  for (const auto& [name, turn] : upstream) {
    words.entries.push_back({ToField(name), std::to_string(turn)});
  }
  return words.Join();
}

Origins Origins::FromBookmark(std::string_view bookmark) {
  const BookmarkWords words = BookmarkWords::Split(bookmark, 2).value_or(BookmarkWords());
  Origins origins = {words.head};
  for (const std::vector<std::string>& fields : words.entries) {
    Origin& origin = origins.upstream.emplace_back();
    if (!FromField(fields[0], origin.name) || !absl::SimpleAtoi(fields[1], &origin.turn)) {
      return {};
    }
  }
  return origins;
}

}  // namespace oncelog::stream
