// The name of the topic that holds an Inbox's keys and state.
#ifndef ONCELOG_BASE_INBOX_TOPIC_H_
#define ONCELOG_BASE_INBOX_TOPIC_H_

namespace oncelog {

inline constexpr const char* kInboxTopicPrefix = "oncelog.inbox.";  // The inbox's name follows.

}  // namespace oncelog

#endif  // ONCELOG_BASE_INBOX_TOPIC_H_
