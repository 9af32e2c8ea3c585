// Where the records of a topic have come from, as far as mirrors brought them.
#ifndef ONCELOG_STREAM_MIRROR_ORIGINS_H_
#define ONCELOG_STREAM_MIRROR_ORIGINS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oncelog::stream {

struct Origins {
  struct Origin {
    std::string name = {};  // The identity or the birth of a topic upstream, however far.
    // Where two topics name each other, records may flow only to the one with the later turn.
    int turn = 0;
  };

  std::string birth = {};  // Of the topic that they describe.
  std::vector<Origin> upstream = {};

  // For the topic with these names. None if it is not upstream.
  std::optional<int> TurnOf(const std::vector<std::string>& names) const;

  // Adds it, or raises its turn. False if that changes nothing. Only the newest few hundred are
  // kept, since thousands of spools may feed one topic.
  bool Add(const std::string& name, int turn = 0);

  // "v1 'BIRTH'", then " 'NAME':TURN" for each. Anything else is read as no origins.
  std::string ToBookmark() const;
  static Origins FromBookmark(std::string_view bookmark);
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_MIRROR_ORIGINS_H_
