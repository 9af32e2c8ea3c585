#include "engine/watches.h"

namespace oncelog::engine {

void Watches::Reset(Watchlist& list, std::size_t count) {
  Drop(list);
  list.watches_.resize(count);
  list.due.Reset(count);
  list.next_ = std::exchange(first_list_, &list);
  if (list.next_ != nullptr) list.next_->previous_ = &list;
}

void Watches::Drop(Watchlist& list) {
  if (list.previous_ == nullptr && first_list_ != &list) return;
  for (Watch& watch : list.watches_) Clear(watch);
  (list.previous_ != nullptr ? list.previous_->next_ : first_list_) = list.next_;
  if (list.next_ != nullptr) list.next_->previous_ = list.previous_;
  list.previous_ = list.next_ = nullptr;
}

void Watches::Set(Watchlist& list, std::size_t index, Subject subject) {
  Watch& watch = list.watches_[index];
  if (watch.subject != subject) Clear(watch);
  if (watch.list != nullptr) return;
  Watch*& first = first_by_subject_[subject.number()];
  watch = {&list, subject, nullptr, first};
  if (first != nullptr) first->previous = &watch;
  first = &watch;
  ++counts_[subject.kind()];
}

void Watches::Clear(Watch& watch) {
  const Watch old = std::exchange(watch, {});
  if (old.subject == Subject()) return;
  const auto entry = first_by_subject_.find(old.subject.number());
  if (entry == first_by_subject_.end()) return;
  if (old.list != nullptr) {
    (old.previous != nullptr ? old.previous->next : entry->second) = old.next;
    if (old.next != nullptr) old.next->previous = old.previous;
    --counts_[old.subject.kind()];
  }
  if (entry->second == nullptr) first_by_subject_.erase(entry);
}

void Watches::FireEach(Subject subject) {
  const auto entry = first_by_subject_.find(subject.number());
  if (entry == first_by_subject_.end()) return;
  for (Watch* watch = std::exchange(entry->second, nullptr); watch != nullptr;
       watch = watch->next) {
    Watchlist& list = *std::exchange(watch->list, nullptr);
    --counts_[subject.kind()];
    list.due.Insert(static_cast<std::size_t>(watch - list.watches_.data()));
    if (list.watcher_ != nullptr) list.watcher_->Wake();
  }
}

void Watches::FireAll() {
  for (Watchlist* list = first_list_; list != nullptr; list = list->next_) {
    list->due.InsertAll();
    if (list->watcher_ != nullptr) list->watcher_->Wake();
  }
}

}  // namespace oncelog::engine
