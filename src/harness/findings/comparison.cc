#include "harness/findings/comparison.h"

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

std::optional<Culprit> FirstOvertaker(const Output& expected, const Output& actual, bool by_key) {
  for (const auto& [topic, wanted] : expected) {
    if (wanted.options.compact || !actual.contains(topic)) continue;
    if (PlainlyEqual(expected, actual, topic)) continue;
    // The records that must keep their order among each other, last first.
    using Lane = std::pair<std::optional<int>, std::optional<std::string_view>>;
    const auto lane_of = [&](const Message& message) {
      return by_key ? Lane(message.partition, message.key) : Lane(message.partition, std::nullopt);
    };
    std::map<Lane, MessageList> lanes;
    const std::vector<Message>& got = actual.at(topic).messages;
    for (auto it = got.rbegin(); it != got.rend(); ++it) lanes[lane_of(*it)].push_back(&*it);
    for (const Message& message : wanted.messages) {
      if (!message.key && (by_key || wanted.options.partitions > 1)) continue;
      MessageList& rest = lanes[lane_of(message)];
      while (!rest.empty() && *rest.back() != message) rest.pop_back();
      if (rest.empty()) return Culprit{topic, message};
      rest.pop_back();
    }
  }
  return std::nullopt;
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
  return FirstOvertaker(expected, actual, /*by_key=*/false);
}

std::optional<Culprit> FirstOutOfOrderByKey(const Output& expected, const Output& actual) {
  return FirstOvertaker(expected, actual, /*by_key=*/true);
}

}  // namespace oncelog::harness
