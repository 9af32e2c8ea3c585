#include "harness/comparison.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace oncelog::harness {
namespace {

using MessageList = std::vector<const Message*>;

auto ContentOf(const Message* message) {
  return std::tuple(std::tie(message->key, message->value, message->headers),
                    message->key ? message->partition : std::nullopt);
}

MessageList FinalValues(const std::vector<Message>& messages) {
  std::map<std::tuple<std::optional<int>, std::optional<std::string_view>>, const Message*> last;
  for (const Message& message : messages) last[{message.partition, message.key}] = &message;
  MessageList values;
  for (const auto& [key, message] : last) {
    if (message->value) values.push_back(message);
  }
  return values;
}

// Of equal records the first come first, so it is the later copies that are left over.
MessageList Sorted(const Output& output, const std::string& topic) {
  const auto found = output.find(topic);
  if (found == output.end()) return {};
  MessageList list;
  if (found->second.options.compact) {
    list = FinalValues(found->second.messages);
  } else {
    for (const Message& message : found->second.messages) list.push_back(&message);
  }
  std::ranges::sort(list, {}, [](const Message* one) { return std::pair(ContentOf(one), one); });
  return list;
}

void AddLeftOver(const std::string& topic, const MessageList& all, const MessageList& without,
                 std::vector<Culprit>& culprits) {
  MessageList left;
  std::ranges::set_difference(all, without, std::back_inserter(left), {}, ContentOf, ContentOf);
  std::ranges::sort(left);  // Back into the order of the log.
  for (const Message* message : left) culprits.push_back({topic, *message});
}

bool PlainlyEqual(const Output& one, const Output& other, const std::string& topic) {
  return one.contains(topic) && other.contains(topic) &&
         std::ranges::equal(one.at(topic).messages, other.at(topic).messages,
                            [](const Message& a, const Message& b) {
                              return a.partition == b.partition && a == b;
                            });
}

}  // namespace

Difference Compare(const Output& expected, const Output& actual) {
  std::set<std::string> topics;
  for (const Output* output : {&expected, &actual}) {
    for (const auto& [topic, contents] : *output) topics.insert(topic);
  }
  Difference difference;
  for (const std::string& topic : topics) {
    if (PlainlyEqual(expected, actual, topic)) continue;
    const MessageList wanted = Sorted(expected, topic);
    const MessageList got = Sorted(actual, topic);
    AddLeftOver(topic, got, wanted, difference.extra);
    AddLeftOver(topic, wanted, got, difference.missing);
  }
  return difference;
}

std::optional<Culprit> FirstOutOfOrder(const Output& expected, const Output& actual) {
  for (const auto& [topic, wanted] : expected) {
    const auto got = actual.find(topic);
    if (wanted.options.compact || got == actual.end()) continue;
    const std::vector<Message>& candidates = got->second.messages;
    auto next = candidates.begin();
    for (const Message& message : wanted.messages) {
      if (!message.key && wanted.options.partitions > 1) continue;
      next = std::find_if(next, candidates.end(), [&](const Message& candidate) {
        return candidate.partition == message.partition && candidate == message;
      });
      if (next == candidates.end()) return Culprit{topic, message};
      ++next;
    }
  }
  return std::nullopt;
}

}  // namespace oncelog::harness
