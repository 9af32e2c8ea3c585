#include "harness/findings/excuses.h"

#include <algorithm>
#include <utility>

namespace oncelog::harness {
namespace {

const std::vector<Message>& RecordsOf(const Output& output, const std::string& topic) {
  static const std::vector<Message> none;
  const auto found = output.find(topic);
  return found != output.end() ? found->second.messages : none;
}

std::map<std::string, Message> LastValues(const std::vector<Message>& records) {
  std::map<std::string, Message> last;
  for (const Message& record : records) {
    if (record.key) last[*record.key] = record;
  }
  return last;
}

Difference DifferenceIn(const std::string& topic, const Output& clean, const Output& probe) {
  const TopicOutput& wanted = clean.at(topic);
  return Compare({{topic, wanted}}, {{topic, {wanted.options, RecordsOf(probe, topic)}}});
}

bool HasNewRecord(const std::string& topic, const Output& clean, const Output& probe) {
  return std::ranges::any_of(DifferenceIn(topic, clean, probe).extra, [&](const Culprit& extra) {
    return clean.at(topic).options.compact ||
           std::ranges::count(RecordsOf(clean, topic), extra.message) == 0;
  });
}

bool FollowsPolls(const std::string& topic, const Output& clean, const Output& finest,
                  const Output& probe) {
  // Smaller batches never rightly give fewer records.
  const Difference one_by_one = DifferenceIn(topic, clean, finest);
  if (one_by_one.missing.size() > one_by_one.extra.size()) return false;
  if (HasNewRecord(topic, clean, probe)) return true;
  // A short poll may bring two records of a key together, that were in two batches.
  const Difference difference = DifferenceIn(topic, clean, probe);
  const auto has_key = [](const Culprit& one) { return one.message.key.has_value(); };
  return difference.extra.empty() && !difference.missing.empty() &&
         std::ranges::all_of(difference.missing, has_key) &&
         LastValues(RecordsOf(clean, topic)) == LastValues(RecordsOf(probe, topic));
}

}  // namespace

void Excuses::LearnFromShortPolls(const Output& finest, const std::vector<Output>& shifted) {
  for (const auto& [topic, wanted] : *clean_) {
    std::vector<Message> markers;
    for (const Culprit& extra : DifferenceIn(topic, *clean_, finest).extra) {
      if (wanted.options.compact || std::ranges::count(markers, extra.message) > 0) continue;
      const auto copies = std::ranges::count(wanted.messages, extra.message);
      if (copies > 1 || (copies == 1 && wanted.messages.size() == 1))
        markers.push_back(extra.message);
    }
    if (!markers.empty()) markers_[topic] = std::move(markers);
  }
  const Excuses only_markers = *this;
  const Output clean = only_markers.Reduce(*clean_);
  std::vector<Output> probes = {only_markers.Reduce(finest)};
  for (const Output& output : shifted) probes.push_back(only_markers.Reduce(output));
  for (const auto& [topic, wanted] : clean) {
    const auto shows_it = [&, &name = topic](const Output& probe) {
      return FollowsPolls(name, clean, probes.front(), probe);
    };
    if (std::ranges::none_of(probes, shows_it)) continue;
    for (const Output& probe : probes) Excuse(topic, probe);
  }
}

void Excuses::LearnFromEmptyPoll(const Output& probe) {
  for (const auto& [topic, wanted] : *clean_) {
    if (wanted.options.compact) continue;
    if (RecordsOf(probe, topic).size() > wanted.messages.size() &&
        HasNewRecord(topic, *clean_, probe)) {
      Excuse(topic, probe);
    }
  }
}

void Excuses::Excuse(const std::string& topic, const Output& probe) {
  const auto wanted = LastValues(RecordsOf(*clean_, topic));
  const auto got = LastValues(RecordsOf(probe, topic));
  const auto [entry, is_new] = steady_keys_.try_emplace(topic);
  for (const auto& [key, record] : wanted) {
    if (!got.contains(key) || got.at(key) != record) {
      entry->second.erase(key);
    } else if (is_new) {
      entry->second.insert(key);
    }
  }
}

Output Excuses::Reduce(Output output) const {
  for (auto& [topic, contents] : output) {
    std::vector<Message>& records = contents.messages;
    if (const auto markers = markers_.find(topic); markers != markers_.end()) {
      for (const Message& marker : markers->second) std::erase(records, marker);
    }
    const auto steady = steady_keys_.find(topic);
    if (steady == steady_keys_.end()) continue;
    for (auto& [key, record] : LastValues(std::exchange(records, {}))) {
      if (steady->second.contains(key)) records.push_back(std::move(record));
    }
    contents.options.compact = true;  // They have no order.
  }
  return output;
}

std::set<std::string> Excuses::topics() const {
  std::set<std::string> names;
  for (const auto& [topic, keys] : steady_keys_) names.insert(topic);
  return names;
}

}  // namespace oncelog::harness
