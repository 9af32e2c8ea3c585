#include "harness/findings/explanation.h"

#include <algorithm>
#include <cstddef>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "harness/names.h"

namespace oncelog::harness {
namespace {

bool Wrote(const Event& event, const Culprit& culprit) {
  const Offset offset = culprit.message.offset;
  return event.stored && event.stored->first <= offset && offset < event.stored->end &&
         event.stored->partition ==
             TopicPartition{culprit.topic, culprit.message.partition.value_or(0)};
}

std::string LineOf(const Event& event) {
  std::string actor = event.instance > 0 ? absl::StrCat("#", event.instance) : "";
  if (event.task > 0) absl::StrAppend(&actor, ".", event.task);
  std::string line =
      absl::StrFormat("%5s  %-4s %s%s", event.number > 0 ? std::to_string(event.number) : "", actor,
                      event.kind == Event::Kind::kAct ? "" : "-- ", event.text);
  if (!event.fault.empty()) line += "   <== " + event.fault;
  return line + '\n';
}

// An app that waits does the same again and again.
Timeline WithoutRepeats(const Timeline& timeline) {
  Timeline fewer;
  for (auto first = timeline.begin(); first != timeline.end();) {
    const auto end = std::find_if(first + 1, timeline.end(), [&](const Event& event) {
      return !event.fault.empty() || event.text != first->text ||
             event.instance != first->instance || event.task != first->task;
    });
    fewer.push_back(*first);
    if (end - first > 1) absl::StrAppend(&fewer.back().text, " (", end - first, " times)");
    first = end;
  }
  return fewer;
}

std::vector<bool> WorthShowing(const Timeline& events, const std::vector<Culprit>& extra) {
  constexpr std::ptrdiff_t kShort = 40;
  constexpr std::ptrdiff_t kNear = 8;
  constexpr int kScenesAfterFault = 2;
  std::vector<bool> shown(events.size(), std::ssize(events) <= kShort);
  const auto show = [&](std::ptrdiff_t first, std::ptrdiff_t last) {
    first = std::max<std::ptrdiff_t>(first, 0);
    for (auto i = first; i <= last && i < std::ssize(events); ++i) shown[i] = true;
  };
  int scenes = 0;  // Since the last fault, or the world's last step.
  for (std::ptrdiff_t i = 0; i < std::ssize(events); ++i) {
    const Event& event = events[i];
    const bool is_scene = event.kind == Event::Kind::kScene;
    if (!event.fault.empty() || (is_scene && event.instance == 0)) {
      scenes = 0;
      show(i - kNear, i + kNear);
    } else if (is_scene && ++scenes <= kScenesAfterFault) {
      show(i - 1, i + 2 * kNear);
    }
    if (!extra.empty() && Wrote(event, extra.front())) show(i - kNear / 2, i + 1);
  }
  show(std::ssize(events) - kNear / 2, std::ssize(events));
  return shown;
}

}  // namespace

std::string Retell(const Timeline& timeline, const std::vector<Culprit>& extra) {
  const Timeline events = WithoutRepeats(timeline);
  const std::vector<bool> shown = WorthShowing(events, extra);
  std::string text;
  std::size_t hidden = 0;
  for (std::size_t i = 0; i < events.size(); ++i) {
    if (!shown[i]) {
      ++hidden;
      continue;
    }
    if (hidden == 1) text += LineOf(events[i - 1]);
    if (hidden > 1) absl::StrAppendFormat(&text, "            ... %d more\n", hidden);
    hidden = 0;
    text += LineOf(events[i]);
  }
  return text;
}

std::string ListCulprits(const char* heading, const std::vector<Culprit>& culprits) {
  constexpr std::size_t kListed = 5;
  if (culprits.empty()) return "";
  std::string text = absl::StrFormat("%s (%d):\n", heading, culprits.size());
  for (std::size_t i = 0; i < std::min(culprits.size(), kListed); ++i) {
    const auto& [topic, message] = culprits[i];
    absl::StrAppendFormat(&text, "  %s/%d offset %d %s\n", topic, message.partition.value_or(0),
                          message.offset, Printed(message));
  }
  return culprits.size() > kListed ? text + "  ...\n" : text;
}

}  // namespace oncelog::harness
